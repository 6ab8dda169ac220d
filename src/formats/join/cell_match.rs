//! Finds the cells of a sample in a list of names that another tool may have respelled.

use std::collections::HashMap;

use itertools::Itertools;
use unbraid_data::Sample;

use crate::{samples::split_tokens, table::normalize_barcode};

const MIN_BARCODE_LENGTH: usize = 8;

/// For each cell of a sample, its index in the list.
pub type CellMatch = Vec<Option<usize>>;

pub fn count_matches(cell_match: &[Option<usize>]) -> usize {
    cell_match.iter().flatten().count()
}

/// The names in a column of a table, in each form in which they are compared.
pub struct NameIndex<'a> {
    row_by_name: HashMap<String, usize>,
    /// Empty unless there are several samples.
    row_by_tokens: HashMap<String, usize>,
    /// For each barcode, the rows that have it, each with the text around it, such as `-2` or `ctrl_`.
    rows_by_barcode: HashMap<&'a str, Vec<(usize, Affixes<'a>)>>,
    row_counts_by_affixes: HashMap<Affixes<'a>, usize>,
}

type Affixes<'a> = (&'a str, &'a str);

impl<'a> NameIndex<'a> {
    /// Indexes the `rows` of `names`.
    pub fn new(names: &'a [String], rows: impl Iterator<Item = usize> + Clone, has_several_samples: bool) -> Self {
        let split_name = |row: usize| split_barcode(&names[row]).map(|(barcode, affixes)| (barcode, (row, affixes)));
        let barcodes = rows.clone().filter_map(split_name).collect_vec();
        let token_rows = rows.clone().filter(|_| has_several_samples);
        Self {
            row_by_name: rows.map(|row| (normalize_barcode(&names[row]), row)).collect(),
            row_by_tokens: token_rows.map(|row| (join_tokens(&[&names[row]]), row)).collect(),
            row_counts_by_affixes: barcodes.iter().map(|&(_, (_, affixes))| affixes).counts(),
            rows_by_barcode: barcodes.into_iter().into_group_map(),
        }
    }

    /// Matches by the first rule that finds the most cells: the name with that of the sample before or after it, the
    /// name alone, or the barcode within it.
    pub fn match_sample(&self, sample: &Sample) -> CellMatch {
        let find_rows = |find_row: &dyn Fn(&str) -> Option<usize>| {
            sample.cell_names.iter().map(|name| find_row(name)).collect_vec()
        };
        let mut matches = Vec::new();
        if !self.row_by_tokens.is_empty() {
            matches.push(find_rows(&|name| self.row_by_tokens.get(&join_tokens(&[&sample.name, name])).copied()));
            matches.push(find_rows(&|name| self.row_by_tokens.get(&join_tokens(&[name, &sample.name])).copied()));
        }
        matches.push(find_rows(&|name| self.row_by_name.get(&normalize_barcode(name)).copied()));
        matches.extend(self.match_barcodes(&sample.cell_names));
        matches.into_iter().rev().max_by_key(|cell_match| count_matches(cell_match)).expect("a rule always applies")
    }

    /// Tools mark a sample by the text around its barcodes. Returns the match with the rows of one such text, if they
    /// clearly are these cells. A barcode that occurs twice in `cell_names` is not matched.
    fn match_barcodes(&self, cell_names: &[String]) -> Option<CellMatch> {
        let barcodes = cell_names.iter().map(|name| Some(split_barcode(name)?.0)).collect_vec();
        let cell_counts = barcodes.iter().flatten().counts();
        let find_rows = |barcode: &Option<&str>| {
            let rows = barcode
                .filter(|barcode| cell_counts[barcode] == 1)
                .and_then(|barcode| self.rows_by_barcode.get(barcode));
            rows.map_or(&[][..], Vec::as_slice)
        };
        let match_counts = barcodes.iter().flat_map(find_rows).map(|&(_, affixes)| affixes).counts();
        let mut ranking = match_counts.into_iter().k_largest_by_key(2, |&(_, match_count)| match_count);
        let (best_affixes, best_count) = ranking.next()?;
        let is_clear = ranking.next().is_none_or(|(_, match_count)| best_count > 2 * match_count)
            && 2 * best_count >= cell_names.len().min(self.row_counts_by_affixes[&best_affixes]);
        let find_row =
            |barcode| find_rows(barcode).iter().find(|&&(_, affixes)| affixes == best_affixes).map(|&(row, _)| row);
        is_clear.then(|| barcodes.iter().map(find_row).collect())
    }
}

fn join_tokens(names: &[&str]) -> String {
    names.iter().flat_map(|name| split_tokens(name)).join(".")
}

/// Returns the longest run of bases in `name`, if it is long enough for a barcode, and the text before and after it.
fn split_barcode(name: &str) -> Option<(&str, Affixes<'_>)> {
    let barcode =
        name.split(|character| !matches!(character, 'A' | 'C' | 'G' | 'T')).max_by_key(|bases| bases.len())?;
    Some((barcode, name.split_once(barcode).filter(|_| barcode.len() >= MIN_BARCODE_LENGTH)?))
}
