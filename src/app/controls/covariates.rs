//! The control of the label columns that a VAE is conditioned on.

use leptos::prelude::*;

use super::{labels::toggle_name, setting_field::get_setting};
use crate::{
    components::{Checkbox, Disclosure},
    controller::use_controller,
    state::use_run_state,
};

#[component]
pub fn CovariateCheckboxes() -> impl IntoView {
    let state = use_run_state();
    let render_checkboxes = move || {
        let dataset = state.dataset.get()?;
        let columns = dataset.columns.iter().filter(|(_, row_counts)| row_counts.len() > 1);
        Some(columns.map(|(name, _)| view! { <CovariateCheckbox column_name=name.clone() /> }).collect_view())
    };
    view! {
        <Disclosure title=get_setting("covariate").label><div class="checks">{render_checkboxes}</div></Disclosure>
    }
}

#[component]
fn CovariateCheckbox(column_name: String) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let (label, column_name) = (format!("Remove the effect of {column_name}"), StoredValue::new(column_name));
    let toggle_covariate = move |is_checked| {
        let name = column_name.get_value();
        controller.edit_link(|link| {
            // A column cannot be both a factor and a covariate. `factor=` selects no factor.
            if is_checked && link.get_values("factor").contains(&name) {
                let factors = toggle_name(link.get_values("factor"), &name, false);
                link.edit_setting("factor", &if factors.is_empty() { vec![String::new()] } else { factors });
            }
            link.edit_setting("covariate", &toggle_name(link.get_values("covariate"), &name, is_checked));
        });
    };
    let is_covariate = move || state.link.read().get_values("covariate").contains(&column_name.read_value());
    view! { <Checkbox label checked=is_covariate on_change=toggle_covariate /> }
}
