//! The columns of a table with many rows, in 4 bytes for each field that repeats and 12 for a measurement.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::{Itertools, chain, izip};
use unbraid_api::import::Role;
use unbraid_core::{Error, Result, bail, limits, text::format_count};
use unbraid_data::{Column, Labels};

use super::partition::Partition;
use crate::table::{
    delimited::{DelimitedTable, infer_column_types},
    hints::{CHANNEL_NOUNS, Hint, find_hint, find_noun_hint, has_word, list_words},
    names::{has_barcode, is_gene_id, is_housekeeping_gene},
    numbers::{NumberParser, is_missing, is_number},
};

/// In a numeric column with this many distinct values, every further record gets a group of its own.
const MAX_INTERNED_NUMBER_COUNT: usize = 1 << 20;
/// Limits the distinct fields of all columns together.
const MAX_DICTIONARY_BYTE_COUNT: u64 = 40 * limits::TABLE_ROW_LIMIT.max;
/// The memory that a distinct field needs besides its text.
const DICTIONARY_ENTRY_BYTE_COUNT: usize = 64;
/// With this many records, the number of levels that makes a numeric column continuous has reached its maximum.
const FACTOR_SAMPLE_SIZE: usize = 300;
const SYMBOL_SAMPLE_SIZE: usize = 50;
/// The relative difference up to which the steps of a grid are equal, which allows for rounded times.
const GRID_TOLERANCE: f64 = 0.1;

/// Binned times that differ by less are equal, since subtracting each trial's event time leaves rounding errors.
const TIME_RESOLUTION: f64 = 1e-9;

/// A column whose records are grouped by their field.
#[derive(Default)]
pub struct RecordColumn {
    pub name: String,
    pub groups: Partition,
    /// What the name or the values suggest.
    pub hint: Option<Hint>,
    /// 1 if all groups have the same size, and near 0 if a few groups have most records.
    pub uniformity: f64,
    /// The field of each group, which is empty if it is missing. It is incomplete beyond `MAX_INTERNED_NUMBER_COUNT`.
    texts: IndexSet<String>,
    /// The value of each group of a numeric column, which is NaN if it is missing.
    numbers: Vec<f64>,
    /// The first field that is not a number.
    first_text: Option<String>,
}

/// Reads the columns of `table`. One whose role is [`Role::Ignored`] has only missing values.
pub fn read_columns(
    table: &DelimitedTable,
    roles: &[Option<Role>],
    parser: &mut NumberParser,
) -> Result<Vec<RecordColumn>> {
    table.check_row_count(limits::TABLE_ROW_LIMIT)?;
    let create_column = |name: &String| RecordColumn { name: name.clone(), ..RecordColumn::default() };
    let mut columns = table.column_names.iter().map(create_column).collect_vec();
    let (mut rows, mut field_count, mut dictionary_byte_count) = (table.open_rows()?, 0, 0);
    while let Some(row) = rows.read_row()? {
        for (column, field, &role) in izip!(&mut columns, row, roles) {
            let field = if role == Some(Role::Ignored) { "" } else { field.trim_ascii() };
            dictionary_byte_count += column.push_field(field, parser) as u64;
        }
        field_count += columns.len() as u64;
        check_limit("Fields of a long table", field_count, limits::ARRAY_VALUE_LIMIT.max)?;
        check_limit("Bytes of a table's names and labels", dictionary_byte_count, MAX_DICTIONARY_BYTE_COUNT)?;
    }
    columns.iter_mut().for_each(|column| column.finish(parser));
    Ok(columns)
}

fn check_limit(quantity_name: &str, actual: u64, limit: u64) -> Result<()> {
    if actual <= limit {
        return Ok(());
    }
    let hint_text = "Save fewer rows or columns, or save the values as an array.".into();
    Err(Error::TooLarge { quantity_name: quantity_name.into(), actual, limit, hint_text })
}

impl RecordColumn {
    /// Returns the number of bytes that it adds to the dictionary.
    fn push_field(&mut self, field: &str, parser: &mut NumberParser) -> usize {
        let codes = &mut self.groups.codes;
        if !self.numbers.is_empty() {
            codes.push(self.numbers.len() as u32);
            self.numbers.push(parser.parse(field).unwrap_or_else(|| {
                self.first_text.get_or_insert_with(|| field.into());
                f64::NAN
            }));
            return 0;
        }
        // In a sorted table, a field is usually that of the previous record, or of the next group.
        let last_code = codes.last().map_or(0, |&code| code as usize);
        let is_match = |&code: &usize| self.texts.get_index(code).is_some_and(|text| text == field);
        let predicted_code = [last_code, last_code + 1].into_iter().find(is_match);
        let text = if predicted_code.is_none() && is_missing(field.trim()) { "" } else { field };
        if let Some(code) = predicted_code.or_else(|| self.texts.get_index_of(text)) {
            codes.push(code as u32);
            return 0;
        }
        codes.push(self.texts.len() as u32);
        self.texts.insert(text.into());
        if self.first_text.is_none() && !text.is_empty() && !is_number(text) {
            self.first_text = Some(text.into());
        }
        if self.first_text.is_none() && self.texts.len() == MAX_INTERNED_NUMBER_COUNT {
            self.parse_texts(parser);
        }
        DICTIONARY_ENTRY_BYTE_COUNT + text.len()
    }

    fn parse_texts(&mut self, parser: &mut NumberParser) {
        self.numbers = self.texts.iter().map(|text| parser.parse(text).unwrap_or(f64::NAN)).collect();
    }

    fn finish(&mut self, parser: &mut NumberParser) {
        self.groups.codes.shrink_to_fit();
        self.numbers.shrink_to_fit();
        self.groups.group_count = self.texts.len().max(self.numbers.len());
        self.hint = find_hint(&self.name).or_else(|| self.find_value_hint());
        if self.is_numeric() && self.numbers.is_empty() {
            self.parse_texts(parser);
            self.merge_equal_numbers();
        }
        self.uniformity = 1.0 / (self.groups.compute_collision_probability() * self.groups.group_count as f64);
    }

    /// Merges the groups `1` and `1.0`, which concatenated exports have, and times within [`TIME_RESOLUTION`].
    fn merge_equal_numbers(&mut self) {
        let has_bin_times = self.has_hint(&[Hint::Time]) && !self.is_integer() && !self.is_mostly_distinct();
        let mut code_by_integer = HashMap::new();
        let get_key = |(code, &number): (u32, &f64)| {
            let number = if has_bin_times { (number / TIME_RESOLUTION).round() } else { number };
            let is_exact_integer = number.fract() == 0.0 && number.abs() < 1e15;
            if is_exact_integer { *code_by_integer.entry(number as i64).or_insert(code) } else { code }
        };
        let merged_groups = Partition::from_keys(izip!(0.., &self.numbers).map(get_key).collect(), self.numbers.len());
        if !merged_groups.is_unique() {
            let kept_codes = merged_groups.list_first_records();
            self.texts = kept_codes.iter().map(|&code| self.texts[code].clone()).collect();
            self.numbers = kept_codes.iter().map(|&code| self.numbers[code]).collect();
            self.groups.codes.iter_mut().for_each(|code| *code = merged_groups.codes[*code as usize]);
            self.groups.group_count = kept_codes.len();
        }
    }

    /// Recognizes barcodes, gene names, and numbered names such as `neuron 3`.
    fn find_value_hint(&self) -> Option<Hint> {
        let text = self.first_text.as_deref()?;
        if has_barcode(text) {
            return Some(Hint::Sample);
        }
        if is_gene_id(text) || self.texts.iter().any(|text| is_housekeeping_gene(text)) {
            return Some(Hint::Gene);
        }
        let hint = find_noun_hint(text).or(self.has_text_word(&["bin", "frame", "time"]).then_some(Hint::Time));
        hint.filter(|_| text.ends_with(|character: char| character.is_ascii_digit()))
    }

    /// Returns whether the names look like gene symbols: capitalized, often with a digit, and not a numbered series.
    pub fn has_symbols(&self) -> bool {
        let is_symbol = |text: &String| text.starts_with(char::is_uppercase) && !text.contains([' ', '_']);
        let texts = self.texts.iter().take(SYMBOL_SAMPLE_SIZE);
        let stem_count = texts.clone().map(|text| text.split(char::is_numeric).next()).unique().count();
        let numbered_count = texts.clone().filter(|text| text.contains(char::is_numeric)).count();
        2 * stem_count > texts.len() && 4 * numbered_count > texts.len() && texts.clone().all(is_symbol)
    }

    pub fn level_count(&self) -> usize {
        self.groups.group_count
    }

    pub fn has_hint(&self, hints: &[Hint]) -> bool {
        self.hint.is_some_and(|hint| hints.contains(&hint))
    }

    pub fn is_mostly_distinct(&self) -> bool {
        2 * self.level_count() > self.groups.codes.len()
    }

    /// Returns whether the column has no hint, and repeats text or integers.
    pub fn is_unhinted_identifier(&self) -> bool {
        (!self.is_numeric() || self.is_integer())
            && self.hint.is_none()
            && self.level_count() > 1
            && !self.is_mostly_distinct()
    }

    /// Returns whether `channel` is a recording channel, and this column may name the units on it.
    pub fn subdivides_channel(&self, channel: &Self) -> bool {
        has_word(&channel.name, CHANNEL_NOUNS)
            && self.is_unhinted_identifier()
            && self.level_count() > channel.level_count()
            && self.groups.determines(&channel.groups)
    }

    /// Returns the first number in each text, if it tells them apart and their words are equal: `bin_3` or `(0, 50]`.
    pub fn parse_numbered_texts(&self) -> Option<Vec<f64>> {
        let words = list_words(self.first_text.as_deref()?);
        let parse_text = |text: &String| parse_first_number(text).filter(|_| list_words(text) == words);
        let numbers: Vec<f64> = self.texts.iter().map(parse_text).collect::<Option<_>>()?;
        numbers.iter().map(|number| number.to_bits()).all_unique().then_some(numbers)
    }

    /// Returns whether the first text contains one of `nouns`.
    pub fn has_text_word(&self, nouns: &[&str]) -> bool {
        self.first_text.as_ref().is_some_and(|text| has_word(text, nouns))
    }

    pub fn is_numeric(&self) -> bool {
        self.first_text.is_none()
    }

    /// Returns whether most distinct fields are numbers, and each other one occurs once, which a label would not.
    pub fn has_stray_text(&self) -> bool {
        let is_text = |(text, _): &(&String, u32)| !text.is_empty() && !is_number(text);
        let record_counts = izip!(&self.texts, self.groups.count_records()).filter(is_text).map(|(_, count)| count);
        let record_counts = record_counts.collect_vec();
        !record_counts.is_empty()
            && !self.is_mostly_distinct()
            && 2 * record_counts.len() < self.texts.len()
            && record_counts.iter().all(|&count| count == 1)
    }

    pub fn has_no_numbers(&self) -> bool {
        !self.texts.iter().any(|text| is_number(text))
    }

    pub fn is_integer(&self) -> bool {
        self.is_numeric() && self.numbers.iter().all(|number| number.is_nan() || number.fract() == 0.0)
    }

    pub fn has_negative_numbers(&self) -> bool {
        self.numbers.iter().any(|&number| number < 0.0)
    }

    /// Returns whether the column numbers the rows, as R and pandas write by default.
    pub fn is_row_counter(&self) -> bool {
        let is_sequence = || self.is_integer() && self.numbers.array_windows().all(|[left, right]| right - left == 1.0);
        self.is_numeric() && self.groups.is_unique() && (self.is_unnamed() || is_sequence())
    }

    pub fn is_unnamed(&self) -> bool {
        self.name.is_empty() || self.name.starts_with("Unnamed: ")
    }

    /// Returns the first value and the step, if the distinct values are evenly spaced.
    pub fn find_grid(&self) -> Option<[f64; 2]> {
        let numbers = self.numbers.iter().copied().sorted_unstable_by(f64::total_cmp).collect_vec();
        let step = (numbers.last()? - numbers[0]) / (numbers.len() - 1) as f64;
        let is_regular =
            numbers.array_windows().all(|[left, right]| (right - left - step).abs() <= GRID_TOLERANCE * step);
        (self.is_numeric() && step > 0.0 && is_regular).then(|| [numbers[0], step])
    }

    /// Returns whether the column has too many levels for a factor, or would be divided into quantile bins.
    pub fn is_continuous(&self) -> bool {
        if self.level_count() > limits::MAX_LEVEL_COUNT + 1 {
            return true;
        }
        let sample_size = self.groups.codes.len().min(FACTOR_SAMPLE_SIZE);
        let later_records = self.groups.list_first_records().into_iter().filter(|&record| record >= sample_size);
        let column = self.select_records(&chain(0..sample_size, later_records).collect_vec());
        column.to_factor(&self.name).map_or(true, |factor| factor.is_binned())
    }

    /// Returns the value of `record`, which is NaN in a column of text.
    pub fn get_number(&self, record: usize) -> f64 {
        self.numbers.get(self.groups.codes[record] as usize).copied().unwrap_or(f64::NAN)
    }

    pub fn iter_numbers(&self) -> impl Iterator<Item = f64> {
        (0..self.groups.codes.len()).map(|record| self.get_number(record))
    }

    /// Returns the value of each group.
    pub fn require_numbers(&self) -> Result<&[f64]> {
        match &self.first_text {
            Some(text) => bail!("The column \"{}\" must be numeric, but contains \"{text}\".", self.name),
            None => Ok(&self.numbers),
        }
    }

    /// Fails unless the column can identify cells, genes, trials or neurons.
    pub fn check_identifiers(&self) -> Result<()> {
        if self.numbers.len() > self.texts.len() {
            let limit_text = format_count(MAX_INTERNED_NUMBER_COUNT);
            bail!("The column \"{}\" has over {limit_text} distinct numbers, too many for identifiers.", self.name);
        }
        let missing_code = self.texts.get_index_of("");
        match missing_code.and_then(|code| self.groups.codes.iter().position(|&other| other as usize == code)) {
            Some(record) => {
                bail!("The column \"{}\" is empty in row {} of the data.", self.name, format_count(record + 1))
            }
            None => Ok(()),
        }
    }

    /// Returns the fields of `records` as a column of labels.
    pub fn select_records(&self, records: &[usize]) -> Column {
        if self.numbers.len() > self.texts.len() {
            return Column::Numbers(records.iter().map(|&record| self.get_number(record)).collect());
        }
        let labels: Labels = records.iter().map(|&record| &self.texts[self.groups.codes[record] as usize]).collect();
        let (_, column) = infer_column_types([(String::new(), labels)], &mut NumberParser::default()).remove(0);
        column
    }
}

/// A hyphen after a letter is a separator, and any other is a minus sign.
fn parse_first_number(text: &str) -> Option<f64> {
    let (prefix, rest) = text.split_at(text.find(|character: char| character.is_ascii_digit())?);
    let digits = rest.split(|character: char| !character.is_ascii_digit() && character != '.').next()?;
    let is_negative = prefix.strip_suffix('-').is_some_and(|prefix| !prefix.ends_with(char::is_alphabetic));
    digits.parse().ok().map(|number: f64| if is_negative { -number } else { number })
}

pub fn cross_columns<'a>(record_count: usize, columns: impl IntoIterator<Item = &'a RecordColumn>) -> Partition {
    Partition::cross_all(record_count, columns.into_iter().map(|column| &column.groups))
}

/// Returns the crossing of `columns`, which must not be empty, and a name for each of its groups.
pub fn name_groups(columns: &[&RecordColumn]) -> Result<(Partition, Vec<String>)> {
    columns.iter().try_for_each(|column| column.check_identifiers())?;
    let groups = cross_columns(columns[0].groups.codes.len(), columns.iter().copied());
    limits::ROW_LIMIT.check_size([groups.group_count])?;
    let first_records = groups.list_first_records();
    let name_lists = columns.iter().map(|column| column.select_records(&first_records).to_strings());
    let join_names =
        |left: Vec<_>, right: Vec<_>| izip!(left, right).map(|(left, right)| format!("{left}_{right}")).collect();
    Ok((groups, name_lists.reduce(join_names).unwrap_or_default()))
}
