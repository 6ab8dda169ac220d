//! The query for one sorted and searched page of the response table.

use std::{cmp::Ordering, rc::Rc};

use itertools::Itertools;
use unbraid_analysis::response::{ResponseDesign, ResponseTable};
use unbraid_api::{
    config::ValueScale,
    link::Link,
    response::{GetResponse, ResponsePage, ResponseRow, ResponseSelection, ResponseView, SortKey, SortOrder},
};
use unbraid_core::Result;

use super::handler::QueryHandler;
use crate::{methods_text::append_bibliography, result::RunResult, stages::response::ResponseStage};

/// With many cell types a page has fewer rows, so that it has about `MAX_PAGE_CELL_COUNT` cells.
const PAGE_ROW_COUNT_RANGE: [usize; 2] = [2, 20];
const MAX_PAGE_CELL_COUNT: usize = 1_000;
const LOG_FOLD_CHANGE_COLOR_LIMIT: f32 = 5.0;

impl RunResult {
    /// Returns the cached response table of `selection`, or computes it.
    pub(crate) fn get_response(&self, selection: ResponseSelection) -> Result<Rc<ResponseStage>> {
        let link = Link::parse(&self.link);
        let predicted_contrasts = link.get_levels("from.").into_iter().filter_map(|(name, source)| {
            let target = link.get(&format!("hold.{name}")).filter(|target| *target != source)?.to_string();
            Some((name, [source, target]))
        });
        let (key, cache) = ((selection, predicted_contrasts.collect()), &self.stage.response_cache);
        if let Some(response) = cache.get_or_evict(&key) {
            return Ok(response);
        }
        let response = ResponseStage::new(&self.loaded_data.dataset, &self.stage.data, &key)?;
        let resolved_selection = response.comparison.as_ref().map(|(design, _)| design.to_selection());
        let response = cache.insert(key.clone(), response);
        resolved_selection.into_iter().for_each(|selection| cache.add_alias((selection, key.1.clone())));
        Ok(response)
    }
}

impl QueryHandler<GetResponse> for RunResult {
    fn handle_query(&self, query: GetResponse) -> Result<ResponseView> {
        let response = self.get_response(query.selection.clone())?;
        let column_names = response.column_names.clone();
        let Some((design, table)) = &response.comparison else {
            let note = match column_names.is_empty() {
                true => "A response needs a label column with two levels among the fitted cells, and there is none.",
                false => "Choose the label column that holds the condition, such as a treatment or a disease.",
            };
            let (selection, notes) = (ResponseSelection::default(), vec![note.into()]);
            return Ok(ResponseView { selection, column_names, level_names: vec![], notes, page: None });
        };
        let gene_names = &self.loaded_data.dataset.feature_names;
        Ok(ResponseView {
            selection: design.to_selection(),
            column_names,
            level_names: design.condition.levels.clone(),
            notes: table.as_ref().map_or_else(|error| vec![error.to_string()], |table| table.list_notes(design)),
            page: table.as_ref().ok().map(|table| build_page(table, design, gene_names, query)),
        })
    }
}

fn build_page(
    table: &ResponseTable,
    design: &ResponseDesign,
    gene_names: &[String],
    query: GetResponse,
) -> ResponsePage {
    let mut genes = search_genes(gene_names, &query.search_text);
    let order = sort_genes(&mut genes, table, gene_names, query.order);
    let [min_row_count, max_row_count] = PAGE_ROW_COUNT_RANGE;
    let row_count = (MAX_PAGE_CELL_COUNT / table.cell_types.len()).clamp(min_row_count, max_row_count);
    let page_count = genes.len().div_ceil(row_count).max(1);
    let page_index = query.page_index.min(page_count - 1);
    let build_row = |&gene: &usize| ResponseRow {
        gene_name: gene_names[gene].clone(),
        rank: table.ranks[gene],
        specificity: table.specificities[gene],
        responses: (table.cell_types.iter().map(|cell_type| cell_type.estimates[gene]))
            .map(|entry| entry.map(|estimate| (estimate.response, Some(estimate.fdr).filter(|fdr| !fdr.is_nan()))))
            .collect(),
    };
    ResponsePage {
        quantity_name: table.get_quantity_name().into(),
        color_limit: compute_color_limit(table),
        has_fdr: table.has_fdr(),
        methods_text: append_bibliography(&table.describe_method(design)),
        cell_type_names: table.cell_types.iter().map(|cell_type| cell_type.name.clone()).collect(),
        order,
        page_index,
        page_count,
        match_count: genes.len(),
        rows: genes.iter().skip(page_index * row_count).take(row_count).map(build_row).collect(),
    }
}

/// Values other than counts have no fixed unit, so their limit is the largest absolute response of the first gene.
fn compute_color_limit(table: &ResponseTable) -> f32 {
    match table.ranks.iter().position(|&rank| rank == Some(1)) {
        Some(gene) if table.value_scale != ValueScale::Counts => (table.cell_types.iter())
            .filter_map(|cell_type| Some(cell_type.estimates[gene]?.response.abs()))
            .fold(f32::MIN_POSITIVE, f32::max),
        _ => LOG_FOLD_CHANGE_COLOR_LIMIT,
    }
}

fn search_genes(gene_names: &[String], search_text: &str) -> Vec<usize> {
    let search_text = search_text.to_lowercase().replace(',', " ");
    let terms = search_text.split_whitespace().collect_vec();
    let is_match = |name: &String| {
        let name = name.to_lowercase();
        terms.iter().any(|term| name.contains(term))
    };
    gene_names.iter().positions(|name| terms.is_empty() || is_match(name)).collect()
}

/// Sorts `genes`, breaking ties by rank. Returns the order in effect, which is the default if `order` names a cell type
/// that `table` does not have.
fn sort_genes(genes: &mut [usize], table: &ResponseTable, gene_names: &[String], order: SortOrder) -> SortOrder {
    let cell_type = match &order.key {
        SortKey::Response(name) | SortKey::Fdr(name) => {
            match table.cell_types.iter().find(|cell_type| cell_type.name == *name) {
                None => return sort_genes(genes, table, gene_names, SortOrder::default()),
                cell_type => cell_type,
            }
        }
        _ => None,
    };
    let get_value = |gene: usize| match order.key {
        SortKey::Gene => None,
        SortKey::Rank => table.ranks[gene].map(|rank| rank as f64),
        SortKey::Specificity => table.specificities[gene].map(f64::from),
        SortKey::Response(_) => Some(cell_type?.estimates[gene]?.response.into()),
        SortKey::Fdr(_) => Some(cell_type?.estimates[gene]?.fdr).filter(|fdr| !fdr.is_nan()),
    };
    let apply_direction = |ordering: Ordering| if order.is_descending { ordering.reverse() } else { ordering };
    let iter_lowercase = |gene: usize| gene_names[gene].bytes().map(|byte| byte.to_ascii_lowercase());
    let get_rank = |gene: usize| table.ranks[gene].unwrap_or(usize::MAX);
    genes.sort_by(|&left, &right| {
        let ordering = match (get_value(left), get_value(right)) {
            _ if order.key == SortKey::Gene => apply_direction(iter_lowercase(left).cmp(iter_lowercase(right))),
            (Some(left_value), Some(right_value)) => apply_direction(left_value.total_cmp(&right_value)),
            (left_value, right_value) => left_value.is_none().cmp(&right_value.is_none()),
        };
        ordering.then_with(|| get_rank(left).cmp(&get_rank(right)))
    });
    order
}
