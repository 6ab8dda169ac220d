//! The commands that change how the open files are read, and that add files to them.

use leptos::{prelude::*, task::spawn_local};
use unbraid_api::{link::Link, settings::Stage};
use unbraid_core::{Error, SuggestedFix};

use super::{
    added_files::{JoinedFiles, join_files},
    file_resolver::RunOptions,
    gene_sets::extract_gene_sets,
    run_controller::RunController,
    run_events::RunOutput,
};
use crate::{
    browser::files::Files,
    file_registry::{FileSet, contains_archive},
};

impl RunController {
    /// Changes one setting, and reads the previewed files again. An empty `value` restores the inferred one.
    pub fn set_import_setting(self, key: &str, value: &str) {
        let value = (!value.is_empty()).then(|| value.to_string());
        self.edit_import(|link, options| {
            let mut stale_settings = self.get_inferred_settings();
            if key != "layout" {
                stale_settings = stale_settings.filter_stages(|stage| stage == Stage::Preprocess);
            }
            remove_settings(link, &stale_settings);
            link.edit_setting(key, value.as_slice());
            // These two decide whether the data is of cells.
            if matches!(key, "layout" | "features") && self.is_method_only_offered(link) {
                link.remove_keys(&["method"]);
                options.is_method_offered = true;
            }
        });
    }

    /// Applies `fix` to the link of the failed run, which is how the user answers a question about a file.
    pub fn apply_fix(self, fix: &SuggestedFix) {
        if self.services.run_state.has_read_failed.get_untracked() {
            self.edit_import(|link, _| link.apply_fix(fix));
        } else {
            self.edit_link(|link| link.apply_fix(fix));
        }
    }

    /// Returns whether the engine has inferred `value` for `key` from the previewed files.
    pub fn is_inferred(self, key: &str, value: &str) -> bool {
        self.get_inferred_settings().get(key) == Some(value)
    }

    fn get_inferred_settings(self) -> Link {
        let (import, file_registry) =
            (self.services.run_state.import.get_untracked(), self.services.file_registry.read_value());
        let file_set = import.and_then(|import| file_registry.get_file_set(import.file_set_id));
        file_set.map(|file_set| file_set.inferred_settings.clone()).unwrap_or_default()
    }

    /// As [`Self::edit_link`], but for the previewed files, which are not the active ones if they were unreadable.
    fn edit_import(self, edit: impl FnOnce(&mut Link, &mut RunOptions)) {
        let Some(import) = self.services.run_state.import.get_untracked() else { return };
        let mut link = self.get_editable_link();
        let mut options = RunOptions { is_method_offered: import.is_method_offered, ..Default::default() };
        if let Some(file_set) = self.services.file_registry.read_value().get_file_set(import.file_set_id) {
            link.set("data", &file_set.data_source);
            options.files = file_set.files.clone();
        }
        edit(&mut link, &mut options);
        self.open_link(link, options);
    }

    /// Opens `files` together with the open ones. Whatever was inferred from the open ones is inferred again.
    pub fn add_files(self, files: Files) {
        let (services, ui_state) = (self.services, self.ui_state);
        let files = extract_gene_sets(files, services.run_state, ui_state);
        if files.is_empty() {
            return;
        }
        let file_set =
            services.file_registry.write_value().activate_for_link(&services.run_state.link.read_untracked());
        match file_set {
            _ if contains_archive(&files) => {
                ui_state.show_warning("A saved run cannot be added to a data set. Open it with \"Open files…\".");
            }
            None => self.open_files(files),
            Some(file_set) if contains_archive(&file_set.files) => ui_state.show_warning(
                "This data comes from a saved run, which does not hold the original files. Open those together with \
                 the new ones.",
            ),
            Some(file_set) => spawn_local(self.open_joined_files(file_set, files)),
        }
    }

    async fn open_joined_files(self, file_set: FileSet, added_files: Files) {
        let (run_state, open_file_count) = (self.services.run_state, file_set.files.len());
        let run_id = run_state.get_active_run_id();
        let JoinedFiles { files, warning } = join_files(file_set.list_files_with_extensions(), added_files).await;
        if !run_state.is_active(run_id) {
            return self.ui_state.show_warning("The files were not added, because another run has started.");
        }
        self.ui_state.warning.set(warning);
        if files.len() == open_file_count {
            return;
        }
        let (previous_link, mut link) = (run_state.link.get_untracked(), self.get_editable_link());
        link.set("data", "file");
        link.remove_keys(&["sha", "hash"]);
        remove_settings(&mut link, &file_set.inferred_settings);
        if self.has_default_factors(&link) {
            link.edit_setting("factor", &[]);
        }
        let is_method_offered = run_state.import.get_untracked().is_some_and(|import| import.is_method_offered);
        let options = RunOptions { files, is_method_offered, ..Default::default() };
        let result = self.open_and_execute(link, options, RunOutput::None).await;
        // The other errors have fixes, which apply to the new link.
        if matches!(result, Err(Error::File { .. } | Error::Data(_) | Error::TooLarge { .. }))
            && run_state.has_read_failed.get_untracked()
        {
            run_state.link.set(previous_link);
        }
    }

    /// Returns whether `link` has the default factors of the data, and no setting that depends on them.
    fn has_default_factors(self, link: &Link) -> bool {
        let factor_names = link.get_values("factor").into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>();
        let dataset = self.services.run_state.dataset.get_untracked();
        dataset.is_some_and(|dataset| dataset.default_factor_names == factor_names)
            && link.get("group").is_none()
            && link.get_levels("hold.").is_empty()
    }
}

/// Removes each key from `link` that has the same values in `settings`.
fn remove_settings(link: &mut Link, settings: &Link) {
    for (key, _) in settings.pairs() {
        if link.get_values(key) == settings.get_values(key) {
            link.remove_keys(&[key]);
        }
    }
}
