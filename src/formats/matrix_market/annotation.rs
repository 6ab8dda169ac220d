//! Reads the names and the other columns of the lists of cells and of genes.

use itertools::{Itertools, izip};
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::Result;
use unbraid_data::{Column, Labels};

use super::list::ListView;
use crate::{
    gene_names::{is_identifier, resolve_gene_names},
    table::{NumberParser, infer_column_types, is_missing},
    tenx::{GENE_COLUMN_NAMES, GENE_FEATURE_TYPE, resolve_gene_name_source},
};

/// Returns the names of the cells, which are empty if `view` has only labels, and the labels.
pub fn read_cell_annotation(view: ListView) -> (Vec<String>, Vec<(String, Column)>) {
    let indices = view.list_column_indices();
    // Row numbers name the cells if nothing else does, and so does the first column of a list without a header.
    let name_index = view.find_name_column().or((indices.start > 0 || !view.has_header).then_some(0));
    let is_label =
        |&index: &usize| name_index.is_none_or(|name_index| view.iter_column(index).ne(view.iter_column(name_index)));
    let read_labels = |index: usize| (name_column(view, index), read_labels(view.iter_column(index)));
    let labels = indices.filter(is_label).map(read_labels).filter(|(_, labels)| !labels.dictionary.is_empty());
    let names = name_index.map(|index| view.read_column(index)).unwrap_or_default();
    (names, infer_column_types(labels, &mut NumberParser::default()))
}

fn read_labels<'a>(fields: impl Iterator<Item = &'a str>) -> Labels {
    fields.map(|field| if is_missing(field) { "" } else { field }).collect()
}

fn name_column(view: ListView, column_index: usize) -> String {
    match view.get_column_name(column_index) {
        "" => format!("column {}", column_index + 1),
        name => name.into(),
    }
}

pub struct GeneAnnotation {
    pub names: Vec<String>,
    pub columns: Vec<(String, Column)>,
    /// Empty unless a column has Cell Ranger's feature types.
    pub feature_types: Vec<String>,
}

impl GeneAnnotation {
    pub fn read(views: &[ListView], read_options: &mut ReadOptions, config: &LoadConfig) -> Result<Self> {
        let list_sources = |&view| izip!(std::iter::repeat(view), ListView::list_column_indices(view));
        let mut sources = views.iter().flat_map(list_sources).collect_vec();
        let type_source = sources.iter().find(|&&(view, index)| view.iter_column(index).contains(&GENE_FEATURE_TYPE));
        let feature_types = type_source.map(|&(view, index)| view.read_column(index)).unwrap_or_default();
        if let &[view] = views
            && let Some(name_index) = find_tenx_name_column(view)
        {
            return Ok(Self { feature_types, ..Self::read_tenx(view, name_index, read_options, config)? });
        }
        // The identifiers come first, and then the other names.
        sources.sort_by_cached_key(|&(view, index)| {
            let is_quantity =
                view.is_mostly(index, |field| field.parse::<f64>().is_ok()) && index > view.list_column_indices().start;
            (!view.has_names(index) || is_quantity, !view.is_mostly(index, is_identifier))
        });
        let read_source = |(position, (view, index)): (usize, (ListView, usize))| {
            let default_name = ["id", "name"].get(position).filter(|_| view.get_column_name(index).is_empty());
            let name = default_name.map_or_else(|| name_column(view, index), |name| name.to_string());
            (name, read_labels(view.iter_column(index)))
        };
        let columns =
            sources.into_iter().enumerate().map(read_source).unique_by(|(name, _)| name.clone()).collect_vec();
        let texts = columns.iter().map(|(name, labels)| (name.clone(), labels.to_strings())).collect();
        let names = resolve_gene_names(read_options, config, texts, 0)?;
        Ok(Self { names, columns: infer_column_types(columns, &mut NumberParser::default()), feature_types })
    }

    fn read_tenx(
        view: ListView,
        name_index: usize,
        read_options: &mut ReadOptions,
        config: &LoadConfig,
    ) -> Result<Self> {
        let ids = view.read_column(0);
        let symbols = izip!(view.iter_column(name_index), &ids)
            .map(|(symbol, id)| if symbol.is_empty() { id.as_str() } else { symbol });
        let sources = [symbols.map(String::from).collect_vec(), ids];
        let columns = izip!(GENE_COLUMN_NAMES, &sources)
            .map(|(name, texts)| (name.into(), Column::Texts(texts.iter().collect())));
        let columns = columns.collect();
        Ok(Self { names: resolve_gene_name_source(read_options, config, sources)?, columns, feature_types: vec![] })
    }
}

/// Returns the column of names if `view` has Cell Ranger's layout: no header, and symbols second or alone.
fn find_tenx_name_column(view: ListView) -> Option<usize> {
    let column_count = view.list_column_indices().end;
    let has_symbols = |index| view.has_names(index) && !view.is_mostly(index, is_identifier);
    match column_count {
        _ if view.has_header => None,
        1 => Some(0),
        _ => (view.has_names(1) && (has_symbols(1) || !(0..column_count).any(has_symbols))).then_some(1),
    }
}
