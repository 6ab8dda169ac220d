//! A table with a title, a caption and a CSV download.

use std::iter;

use leptos::prelude::*;
use unbraid_api::csv::write_csv;
use unbraid_rpc::create_blob;

use crate::{browser::download::save_blob, state::use_run_state};

/// Any string converts into a plain cell.
#[derive(Clone, Default, PartialEq)]
pub struct TableCell {
    pub text: String,
    /// The intensity of the background color, from 0 to 1.
    pub color_intensity: Option<f64>,
    pub is_best: bool,
}

impl TableCell {
    /// Formats `score` with two decimals and shades the cell by its value. `None` becomes a dash.
    pub fn from_score(score: Option<f64>) -> Self {
        Self { text: score.map_or("–".into(), |score| format!("{score:.2}")), color_intensity: score, is_best: false }
    }
}

impl<T: Into<String>> From<T> for TableCell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct TableRow {
    /// The CSS class of the `<tr>` element.
    pub class: &'static str,
    /// The first cell is the row header.
    pub cells: Vec<TableCell>,
}

impl TableRow {
    pub fn new(cells: impl IntoIterator<Item = impl Into<TableCell>>) -> Self {
        Self { class: "", cells: cells.into_iter().map(Into::into).collect() }
    }

    pub fn with_class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct TableData {
    pub header: Vec<String>,
    pub rows: Vec<TableRow>,
    pub caption: String,
}

impl TableData {
    fn to_csv(&self) -> Vec<u8> {
        let records = self.rows.iter().map(|row| row.cells.iter().map(|cell| cell.text.clone()).collect());
        write_csv(iter::once(self.header.clone()).chain(records))
    }
}

/// Renders nothing while `data` is `None`.
#[component]
pub fn DataTable(
    title: &'static str,
    #[prop(into)] data: Signal<Option<TableData>>,
    /// Names the downloaded file if the table belongs to another run than the current one.
    #[prop(optional, into)]
    run_name: Option<Signal<String>>,
) -> impl IntoView {
    let (run_state, data) = (use_run_state(), Memo::new(move |_| data.get()));
    let download_csv = move || {
        if let Some(table) = data.get_untracked() {
            save_blob(&run_state.get_download_name(run_name), title, "csv", &create_blob(&table.to_csv(), "text/csv"));
        }
    };
    move || {
        let TableData { header, rows, caption } = data.get()?;
        let column_headers = header.into_iter().map(|name| view! { <th scope="col">{name}</th> }).collect_view();
        Some(view! {
            <TableFigure title caption on_download=download_csv>
                <thead><tr>{column_headers}</tr></thead>
                <tbody>{rows.into_iter().map(|row| view! { <BodyRow row /> }).collect_view()}</tbody>
            </TableFigure>
        })
    }
}

/// The frame of a table whose `<thead>` and `<tbody>` are `children`. The CSV button calls `on_download`.
#[component]
pub fn TableFigure(
    title: &'static str,
    #[prop(into)] caption: Signal<String>,
    #[prop(into)] on_download: Callback<()>,
    children: Children,
) -> impl IntoView {
    let download_label = format!("Save {title} as CSV");
    view! {
        <figure>
            <div class="caption">
                <h3>{title}</h3>
                <button class="quiet" aria-label=download_label on:click=move |_| on_download.run(())>"CSV"</button>
            </div>
            <div class="scroll" tabindex="0" role="group" aria-label=title>
                <table>{children()}</table>
            </div>
            <figcaption>{caption}</figcaption>
        </figure>
    }
}

#[component]
fn BodyRow(row: TableRow) -> impl IntoView {
    let mut cells = row.cells.into_iter();
    let row_header = cells.next().unwrap_or_default().text;
    let render_cell = |TableCell { text, color_intensity, is_best }| {
        let color_intensity = format!("{:.2}", color_intensity.unwrap_or_default().clamp(0.0, 1.0));
        let class = if is_best { "best" } else { "" };
        view! { <td class=class title=is_best.then_some("best") style=("--shade", color_intensity)>{text}</td> }
    };
    view! {
        <tr class=row.class>
            <th scope="row">{row_header}</th>
            {cells.map(render_cell).collect_view()}
        </tr>
    }
}
