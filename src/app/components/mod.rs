//! Reusable components. Props take closures in place of a `Signal` or a `Callback`.

mod checkbox;
mod data_table;
mod deferred;
mod disclosure;
mod feature_search;
mod file_picker;
mod latent_select;
mod note_list;
mod notice;
mod panel;
mod select;

pub use self::{
    checkbox::Checkbox,
    data_table::{DataTable, TableCell, TableData, TableFigure, TableRow},
    deferred::Deferred,
    disclosure::Disclosure,
    feature_search::FeatureSearch,
    file_picker::FilePicker,
    latent_select::{LatentSelect, LatentSelection, format_latent_name, list_latent_names},
    note_list::NoteList,
    notice::{Notice, Severity},
    panel::Panel,
    select::{IndexSelect, Select, SelectOption},
};
