//! Tests that serialization preserves a link, and that a validation error names the invalid key.

use proptest::{collection::vec, prelude::*, sample::Index};
use unbraid_api::{
    config::RunConfig,
    link::Link,
    methods::METHODS,
    settings::{SETTINGS, SettingSpec, Stage, ValueKind},
};
use unbraid_core::Error;

use crate::link_strategies::{create_proptest_config, generate_link};

/// Returns the key that the validation error of `link` names.
#[track_caller]
fn get_invalid_key(link: &Link) -> String {
    match RunConfig::from_link(link) {
        Err(Error::Link { key, .. }) => key,
        result => panic!("expected Error::Link for {link}, got {result:?}"),
    }
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn serialization_preserves_arbitrary_pairs(pairs in vec(("(?s).{0,8}", "(?s).{0,8}|[%2C3AF+&=#, ]{0,8}"), 0..6)) {
        let link = Link::from_iter(pairs);
        prop_assert_eq!(Link::parse(&format!("#{link}")), link);
    }

    #[test]
    fn canonicalization_preserves_values_and_is_idempotent(link in generate_link()) {
        let canonical_link = Link::parse(&link.canonicalize().to_string());
        for setting in SETTINGS.iter().filter(|setting| link.is_applicable(setting)) {
            prop_assert_eq!(link.get_or_default(setting.key), canonical_link.get_or_default(setting.key));
        }
        prop_assert_eq!(canonical_link.canonicalize(), canonical_link);
    }

    #[test]
    fn out_of_range_error_names_key(link in generate_link()) {
        for setting in SETTINGS {
            use ValueKind::{AutoOrNumber, Interval, Number, NumberList};
            let (Number(range) | NumberList(range) | Interval(range) | AutoOrNumber(range)) = setting.kind else {
                continue;
            };
            let value_count = if matches!(setting.kind, ValueKind::Interval(_)) { 2 } else { 1 };
            for value in [range.min - 1.0, range.max + 1.0, f64::NAN, f64::INFINITY] {
                let mut invalid_link = link.clone();
                invalid_link.set(setting.key, itertools::join(vec![value; value_count], ","));
                prop_assert_eq!(get_invalid_key(&invalid_link), setting.key);
            }
        }
    }

    #[test]
    fn truncated_link_is_valid_or_error_names_last_key(link in generate_link(), end_index: Index) {
        let fragment = link.to_string();
        let truncated_link = Link::parse(&fragment[..end_index.index(fragment.len() + 1)]);
        if RunConfig::from_link(&truncated_link).is_err() {
            let (last_key, _) = truncated_link.pairs().last().unwrap();
            prop_assert_eq!(get_invalid_key(&truncated_link), last_key);
        }
    }
}

#[test]
fn each_validation_error_names_its_key() {
    for (fragment, expected_key) in [
        ("v=2&novelty=1", "v"),
        ("betta=4", "betta"),
        ("method=umap", "method"),
        ("steps=1.5", "steps"),
        ("beta=1,,4", "beta"),
        ("window=9,2", "window"),
        ("data=http://example.org/a.h5ad", "data"),
        ("hold.kind=B&hold.kind=T", "hold.kind"),
    ] {
        assert_eq!(get_invalid_key(&Link::parse(fragment)), expected_key);
    }
}

#[test]
fn methods_list_exactly_the_method_settings() {
    let mut listed_keys: Vec<_> = METHODS.iter().flat_map(|method| method.setting_keys).copied().collect();
    listed_keys.sort_by_key(|key| SETTINGS.iter().position(|setting| setting.key == *key));
    listed_keys.dedup();
    let is_method_setting = |setting: &&SettingSpec| setting.stage == Stage::Method;
    assert_eq!(listed_keys, Vec::from_iter(SETTINGS.iter().filter(is_method_setting).map(|setting| setting.key)));
}
