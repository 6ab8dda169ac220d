//! Recognizes gene families by their human or mouse symbols.

use unbraid_core::{Error, Result};

/// What follows the number in the symbol of a ribosomal protein, as in RPL7A, RPL22L1 and RPS4Y1.
const RIBOSOMAL_SUFFIXES: [&str; 9] = ["", "A", "A1", "AL", "L", "L1", "X", "Y1", "Y2"];

/// Returns the predicate that tests whether an uppercase symbol belongs to `family`.
pub(crate) fn find_family_predicate(family: &str) -> Result<fn(&str) -> bool> {
    match family {
        "mitochondrial" => Ok(is_mitochondrial),
        "ribosomal" => Ok(is_ribosomal),
        _ => Err(Error::link(
            "exclude-family",
            format!("is \"{family}\", but the known families are mitochondrial and ribosomal"),
        )),
    }
}

/// R's `make.names` turns `MT-CO1` into `MT.CO1`. Without a separator, MT2A or MTOR would match.
fn is_mitochondrial(symbol: &str) -> bool {
    symbol.strip_prefix("MT").is_some_and(|suffix| suffix.starts_with(['-', '.', ':', '_']))
}

/// Matches ribosomal proteins and their pseudogenes (RPS10P7, Rpl13-ps3), which attract the same reads.
fn is_ribosomal(symbol: &str) -> bool {
    let stem = symbol.trim_end_matches(|character: char| character.is_ascii_digit());
    let parent_symbol = stem.strip_suffix("-PS").or_else(|| stem.strip_suffix('P'));
    is_ribosomal_protein(symbol) || parent_symbol.is_some_and(is_ribosomal_protein)
}

/// Matches the proteins of the cytosolic ribosome, and not their kinases (RPS6KA1) or binding partners (RPS19BP1).
fn is_ribosomal_protein(symbol: &str) -> bool {
    let Some(designation) = symbol.strip_prefix("RPL").or_else(|| symbol.strip_prefix("RPS")) else { return false };
    let suffix = designation.trim_start_matches(|character: char| character.is_ascii_digit());
    suffix.len() < designation.len() && RIBOSOMAL_SUFFIXES.contains(&suffix)
        || ["RPSA", "RPLP0", "RPLP1", "RPLP2"].contains(&symbol)
}
