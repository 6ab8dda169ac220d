//! Selects the column of values among the measures of a long table.

use itertools::Itertools;
use unbraid_api::import::Role;
use unbraid_core::{Error, Result, SuggestedFix, bail};

use super::{
    column::RecordColumn,
    design::{Design, make_question},
    documented::rank_value_name,
    key::{MAX_CONDITION_LEVEL_COUNT, MIN_AXIS_UNIFORMITY},
};
use crate::table::hints::{Hint, has_word, list_words};

/// The words that mark a measure as computed from another.
const DERIVED_WORDS: &[&str] =
    &["z", "zscore", "norm", "normalized", "log", "scaled", "smooth", "smoothed", "sem", "sd", "std"];
/// Two measures with this correlation, within one level of an axis, are forms of the same quantity.
const MIN_CORRELATION: f64 = 0.9;
const MIN_CORRELATION_SAMPLE_SIZE: usize = 8;
const MAX_FIX_COUNT: usize = 8;

/// Gives one of `measures` the role of the values, or asks which. Each rule applies if it leaves a candidate.
pub fn select_value(design: &mut Design, mut measures: Vec<usize>) -> Result<()> {
    let (columns, all_measures) = (design.columns, measures.clone());
    let is_extended_name = |name: &str| {
        all_measures.iter().any(|&other| {
            name != columns[other].name && list_words(name).len() > 1 && name.starts_with(&columns[other].name)
        })
    };
    let is_one_quantity = measures.len() > 1 && are_one_quantity(design, &measures);
    let min_rank = measures.iter().filter_map(|&index| rank_value_name(&columns[index].name)).min();
    let rules: [&dyn Fn(&RecordColumn) -> bool; 7] = [
        &|column| !is_derived_name(&column.name) && !is_extended_name(&column.name),
        &|column| rank_value_name(&column.name).is_some(),
        &|column| column.has_hint(&[Hint::Value]),
        &|column| !is_condition(column) && !column.has_hint(&[Hint::Time]),
        &|column| is_one_quantity && !column.has_negative_numbers(),
        &|column| is_one_quantity && column.is_integer(),
        &|column| is_one_quantity && rank_value_name(&column.name) == min_rank,
    ];
    for rule in rules {
        if measures.iter().any(|&index| rule(&columns[index])) {
            measures.retain(|&index| rule(&columns[index]));
        }
    }
    match measures[..] {
        [] => bail!(
            "The table has no column of values that vary from row to row. Write one value per row, in a column named \
             \"value\", or select a column with role.NAME=value."
        ),
        [index] => design.roles[index] = Some(Role::Value),
        _ => return Err(ask_for_value(design, &measures)),
    }
    Ok(())
}

pub fn is_derived_name(name: &str) -> bool {
    has_word(name, DERIVED_WORDS)
}

pub fn ask_for_value(design: &Design, measures: &[usize]) -> Error {
    let measures = &measures[..measures.len().min(MAX_FIX_COUNT)];
    let (message, mut fixes) = design.ask_for_role(measures, "value", "holds the values");
    fixes.push(SuggestedFix::set_key("Each is a gene or a neuron", "layout", "wide"));
    make_question((format!("{message} If each is a gene or a neuron, set layout=wide."), fixes))
}

/// Returns whether `column` has the name of a condition, or its few, equally frequent levels.
pub fn is_condition(column: &RecordColumn) -> bool {
    column.has_hint(&[Hint::Condition])
        || column.level_count() <= MAX_CONDITION_LEVEL_COUNT && column.uniformity >= MIN_AXIS_UNIFORMITY
}

/// Returns whether two of `measures` differ only in a number, as the columns of a matrix often do.
pub fn has_numbered_names(design: &Design, measures: &[usize]) -> bool {
    !measures.iter().map(|&index| list_words(&design.columns[index].name)).all_unique()
}

/// Returns whether each of `measures` is a rescaled or transformed form of the first.
pub fn are_one_quantity(design: &Design, measures: &[usize]) -> bool {
    let first_column = &design.columns[measures[0]];
    measures[1..].iter().all(|&index| {
        design.key.iter().any(|&axis| {
            let records = design.columns[axis].groups.codes.iter().positions(|&code| code == 0);
            let pairs =
                records.map(|record| [first_column.get_number(record), design.columns[index].get_number(record)]);
            compute_correlation(pairs) >= MIN_CORRELATION
        })
    })
}

/// Returns Pearson's correlation of the finite `pairs`, or 0 if they are too few.
fn compute_correlation(pairs: impl Iterator<Item = [f64; 2]>) -> f64 {
    let pairs = pairs.filter(|[left, right]| (left + right).is_finite()).collect_vec();
    let means = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>() / pairs.len() as f64);
    let sum_products = |left: usize, right: usize| {
        pairs.iter().map(|pair| (pair[left] - means[left]) * (pair[right] - means[right])).sum::<f64>()
    };
    if pairs.len() < MIN_CORRELATION_SAMPLE_SIZE {
        return 0.0;
    }
    sum_products(0, 1) / (sum_products(0, 0) * sum_products(1, 1)).sqrt()
}
