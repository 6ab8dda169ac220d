//! Keeps the controls' link, the URL and the history entry consistent with the active run.

use leptos::prelude::*;
use unbraid_api::{link::Link, settings::SettingSpec};

use super::view_keys::{VIEW_KEYS, strip_view_keys};
use crate::{browser::location, lessons};

#[derive(Clone, Copy)]
pub struct LinkSync {
    controls_link: RwSignal<Link>,
    /// The active run's link as it is in the URL, without `VIEW_KEYS`.
    active_link: StoredValue<Option<Link>>,
    /// The link that first started the run of the current history entry. It has what the canonical link lacks: the
    /// requested `device`, and the `engine` and `expect` of a shared link.
    original_link: StoredValue<Link>,
}

impl LinkSync {
    pub fn new(controls_link: RwSignal<Link>) -> Self {
        Self { controls_link, active_link: StoredValue::new(None), original_link: StoredValue::default() }
    }

    /// If the current history entry, whose link is `link`, differs from the active run's only in `VIEW_KEYS`, copies
    /// them to the controls' link and returns true.
    pub fn try_apply_view_keys(self, link: &Link) -> bool {
        let original_link = self.original_link.get_value();
        let is_active_run = *self.active_link.read_value() == Some(strip_view_keys(link))
            && link.get("expect").is_none()
            && location::read_original_link().is_none_or(|entry_link| entry_link == original_link);
        if is_active_run {
            let mut controls_link = self.controls_link.write();
            for key in VIEW_KEYS {
                controls_link.set_values(key, link.get_values(key));
            }
            lessons::close_if_other_data(&mut controls_link);
            location::replace_link(link, &original_link);
        }
        is_active_run
    }

    /// Opens the view that the `tab` of `link` names. The URL keeps describing the active run, if there is one.
    pub fn apply_tab(self, link: &Link) {
        self.controls_link.write().set_values("tab", link.get("tab"));
        if let Some(active_link) = self.active_link.get_value() {
            location::replace_link(&self.add_view_keys(active_link), &self.original_link.get_value());
        }
    }

    /// Makes `link` the active run's link, and returns it with the device that `original_link` requests.
    pub fn set_active_link(self, link: &Link, original_link: Link) -> Link {
        let mut controls_link = link.clone();
        controls_link.set_values("device", original_link.get("device"));
        lessons::close_if_other_data(&mut controls_link);
        self.active_link.set_value(Some(strip_view_keys(link)));
        self.original_link.set_value(original_link);
        self.controls_link.set(controls_link.clone());
        controls_link
    }

    pub fn get_original_link(self) -> Link {
        self.original_link.get_value()
    }

    /// Returns `link` with the values that the controls' link has for those `VIEW_KEYS` that `link` lacks.
    pub fn add_view_keys(self, mut link: Link) -> Link {
        let controls_link = self.controls_link.read_untracked();
        for key in VIEW_KEYS {
            if link.get(key).is_none() {
                link.set_values(key, controls_link.get_values(key));
            }
        }
        link
    }

    /// Writes `canonical_link`, which the engine resolved from the active run's link, to the URL and the controls.
    pub fn apply_canonical_link(self, canonical_link: &str) {
        let (canonical_link, original_link) = (Link::parse(canonical_link), self.original_link.get_value());
        location::replace_link(&self.add_view_keys(canonical_link.clone()), &original_link);
        self.active_link.set_value(Some(canonical_link.clone()));
        // The link of a restored run can be an older engine's, whose implied settings an edit must retain.
        let mut link = self.add_view_keys(canonical_link.clone().migrate_version().canonicalize());
        link.set("device", original_link.get_or_default("device"));
        // The link of a stopped test has the completed shuffles, but later runs use the requested number.
        link.set_values("shuffles", original_link.get("shuffles").or(canonical_link.get("shuffles")));
        // The controls retain the settings of other methods, so that switching back restores them.
        let inapplicable_settings: Link = (self.controls_link.read_untracked().pairs())
            .filter(|(key, _)| SettingSpec::find(key).is_some_and(|setting| !link.is_applicable(setting)))
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        self.controls_link.set(inapplicable_settings.with_overrides(&link));
    }
}
