//! The first rows and columns of one table, with a menu for each role.

use leptos::prelude::*;
use unbraid_api::{
    config::format_choice,
    import::{PreviewItem, PreviewRow, ROLES, Role, TablePreview},
    settings::find_label,
};
use unbraid_core::text::pluralize;

use crate::controller::use_controller;

/// `link_roles` has the names and the roles that the link sets.
pub fn render_table(table: &TablePreview, link_roles: &[(String, String)]) -> AnyView {
    let has_row_roles = table.rows.iter().any(|row| row.item.is_some());
    let render_column_header = |item: &PreviewItem| {
        let (name, menu) = (item.name.clone(), render_role(item, link_roles));
        view! { <th scope="col" data-role=item.role.map(format_choice)><span title=name.clone()>{name.clone()}</span>{menu}</th> }
    };
    let render_row = |row: &PreviewRow| {
        let menu = row.item.as_ref().map(|item| render_role(item, link_roles));
        let row_role = row.item.as_ref().and_then(|item| item.role).filter(|&role| role != Role::Feature);
        let render_field = |(field, column): (&String, &PreviewItem)| {
            view! { <td data-role=row_role.or(column.role).map(format_choice)>{field.clone()}</td> }
        };
        view! {
            <tr>
                {has_row_roles.then(|| view! { <td>{menu}</td> })}
                {row.fields.iter().zip(&table.columns).map(render_field).collect_view()}
            </tr>
        }
    };
    let mut description = table.description.clone();
    if table.omitted_column_count > 0 {
        description += &format!(" Not shown: {}.", pluralize(table.omitted_column_count, "more column"));
    }
    let (file_name, group_label) = (table.file_name.clone(), format!("Preview of {}", table.file_name));
    let column_headers = table.columns.iter().map(render_column_header).collect_view();
    let rows = table.rows.iter().map(render_row).collect_view();
    view! {
        <div>
            <h3>{file_name}</h3>
            <p class="help">{description}</p>
            <div class="scroll" tabindex="0" role="group" aria-label=group_label>
                <table>
                    <thead>
                        <tr>{has_row_roles.then(|| view! { <th scope="col">"Role of the row"</th> })}{column_headers}</tr>
                    </thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
        </div>
    }
    .into_any()
}

/// Renders a menu of the roles of `item`, or its role as text if a link cannot change it.
fn render_role(item: &PreviewItem, link_roles: &[(String, String)]) -> AnyView {
    let get_label = |role: &str| find_label(ROLES, role).unwrap_or("Undecided");
    let current_role = item.role.map(format_choice).unwrap_or_default();
    if item.name.is_empty() || item.available_roles.is_empty() {
        return view! { <small>{get_label(&current_role)}</small> }.into_any();
    }
    let link_role = link_roles.iter().rfind(|(name, _)| *name == item.name);
    let selected_role = link_role.map_or(current_role, |(_, role)| role.clone());
    let mut roles: Vec<_> = item.available_roles.iter().map(format_choice).collect();
    if !roles.contains(&selected_role) {
        roles.insert(0, selected_role.clone());
    }
    let render_option = |role: String| {
        let (label, is_selected) = (get_label(&role), role == selected_role);
        view! { <option value=role prop:selected=is_selected>{label}</option> }
    };
    let options = roles.into_iter().map(render_option).collect_view();
    let (controller, key, label) = (use_controller(), format!("role.{}", item.name), format!("Role of {}", item.name));
    view! {
        <select
            aria-label=label
            on:change:target=move |event| controller.set_import_setting(&key, &event.target().value())
        >
            {options}
        </select>
    }
    .into_any()
}
