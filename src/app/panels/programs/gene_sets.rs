//! The gene sets that are over-represented among the top genes of the selected program.

use leptos::{html::Div, prelude::*, task::spawn_local};
use unbraid_api::{
    programs::{ENRICHMENT_FDR, EnrichmentView, GetEnrichment, ProgramDirection, SetEnrichment},
    protocol::ExportKind,
};
use unbraid_core::text::{format_count, format_number, pluralize};

use super::selection::{ProgramSelection, format_direction_name, get_result_for};
use crate::{
    browser::download::save_blob,
    components::{DataTable, FilePicker, TableData, TableRow},
    controller::{open_gene_sets, use_controller},
    state::{use_query, use_run_state, use_ui_state},
};

#[component]
pub fn GeneSetSection(selection: ProgramSelection) -> impl IntoView {
    let (state, ui_state, controller) = (use_run_state(), use_ui_state(), use_controller());
    let enrichment =
        use_query(move |model| Some(GetEnrichment { model_index: model.index, file: ui_state.gene_set_file.get()? }));
    let get_table = move || {
        let result = get_result_for(enrichment, &selection.overview.get()?.model)?;
        build_set_table(result.response.as_ref().ok()?, selection.current.get()?)
    };
    let get_error = move || Some(enrichment.get()?.response.as_ref().err()?.to_string());
    let has_result = move || enrichment.get().is_some_and(|result| result.response.is_ok());
    let describe_file = move || match enrichment.get().as_ref().map(|result| &result.response) {
        Some(Ok(view)) => format!(
            "{}: {} of {} have analyzed genes.",
            view.file_name,
            format_count(view.tested_set_count),
            pluralize(view.set_count, "set")
        ),
        _ => "Drop a .gmt file, such as one from MSigDB, to test the top genes against known gene sets.".into(),
    };
    let download_table = move |_| {
        let Some((model, file)) = state.selected_model.get_untracked().zip(ui_state.gene_set_file.get_untracked())
        else {
            return;
        };
        let response = controller.export_run(&model.run, ExportKind::Enrichment(model.index, file));
        spawn_local(async move {
            match response.await {
                Ok(blob) => save_blob(&model.format_download_name(), "gene sets of all programs", "csv", &blob),
                Err(error) => ui_state.show_warning(error),
            }
        });
    };
    // A file can be dropped anywhere on the page, far from its result.
    let container = NodeRef::<Div>::new();
    let scroll_to_result = move |(): &(), _: Option<&()>, _: Option<()>| {
        container.get_untracked().inspect(|element| element.scroll_into_view());
    };
    Effect::watch(move || ui_state.gene_set_file.track(), scroll_to_result, false);
    view! {
        <div class="stack sets" node_ref=container>
            <div class="row">
                <FilePicker label="Gene sets (.gmt)…" on_select=move |files| open_gene_sets(files, ui_state) />
                <button hidden=move || !has_result() on:click=download_table>"Gene sets of all programs (CSV)"</button>
                <p class="help grow">{describe_file}</p>
            </div>
            {move || get_error().map(|message| view! { <p class="problem" role="alert">{message}</p> })}
            <DataTable title="Gene sets" data=get_table />
        </div>
    }
}

/// Returns `None` for a direction that was not tested, because its latent is inactive.
fn build_set_table(view: &EnrichmentView, program: ProgramDirection) -> Option<TableData> {
    let enrichment = view.programs.iter().find(|enrichment| enrichment.program == program)?;
    let build_row = |set: &SetEnrichment| {
        let row = TableRow::new([
            set.name.clone(),
            format!("{} of {}", set.overlap_genes.len(), set.gene_count),
            format_number(set.fold_enrichment),
            format_number(set.p_value),
            format_number(set.fdr),
            set.overlap_genes.join(", "),
        ]);
        row.with_class(if set.fdr < ENRICHMENT_FDR { "" } else { "inactive" })
    };
    Some(TableData {
        header: ["Set", "Overlap", "Times expected", "p", "FDR", "Top genes in the set"].map(String::from).into(),
        rows: enrichment.sets.iter().map(build_row).collect(),
        caption: format!(
            "The top {} of {}, against the {} that the model analyzed (hypergeometric test): {} with an FDR under \
             {ENRICHMENT_FDR}.",
            pluralize(enrichment.top_gene_count, "gene"),
            format_direction_name(program),
            format_count(view.background_gene_count),
            pluralize(enrichment.significant_set_count, "set")
        ),
    })
}
