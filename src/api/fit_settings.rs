//! Compares links by the settings that determine a fit.

use crate::{link::Link, settings::Stage, share::ENGINE_VERSION};

impl Link {
    /// Returns the explicit settings that determine a fit of given data on any device.
    #[must_use]
    pub fn extract_fit_settings(&self) -> Self {
        let mut settings = self.filter_stages(|stage| !matches!(stage, Stage::Source | Stage::View));
        settings.remove_keys(&["device"]);
        settings
    }

    fn resolve_fit_settings(&self) -> Self {
        self.clone().migrate_version().canonicalize().extract_fit_settings()
    }

    /// Whether this link requests the fit of `saved_link`, provided that the data and the device match. A fit of another
    /// engine is requested only by a link with that `engine`.
    pub fn matches_fit_settings(&self, saved_link: &Self) -> bool {
        [self.get("engine"), Some(&ENGINE_VERSION.to_string())].contains(&saved_link.get("engine"))
            && self.resolve_fit_settings() == saved_link.resolve_fit_settings()
    }

    /// Returns an identifier of the run that stays the same when a newer engine recomputes it.
    pub fn format_run_key(&self) -> String {
        let mut settings = self.resolve_fit_settings();
        for key in ["data", "sha", "device"] {
            settings.set_values(key, self.get(key));
        }
        settings.to_string()
    }
}
