//! Proptest strategies that generate valid links from `SETTINGS`.

use itertools::Itertools;
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use unbraid_api::{
    link::Link,
    rename_record::format_rename,
    settings::{NumberRange, SETTINGS, SettingSpec, ValueKind},
};

/// Returns a configuration with a fixed seed, so that every run tests the same cases.
pub fn create_proptest_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Generates valid links in which every setting occurs zero to two times, in random order.
pub fn generate_link() -> impl Strategy<Value = Link> {
    let setting_strategies = SETTINGS.iter().map(|setting| vec(generate_pair(setting), 0..3)).collect_vec();
    setting_strategies.prop_map(|pair_lists| pair_lists.concat()).prop_shuffle().prop_map(Link::from_iter)
}

/// Generates a valid key and value for `setting`.
fn generate_pair(setting: &'static SettingSpec) -> BoxedStrategy<(String, String)> {
    let value_strategy = match setting.kind {
        _ if setting.key == "data" => "file|immune|https://[a-z/?=&%#+]{1,20}".boxed(),
        ValueKind::Number(range) => generate_number(range).prop_map(|value| value.to_string()).boxed(),
        ValueKind::AutoOrNumber(range) => {
            prop_oneof![Just(String::from("auto")), generate_number(range).prop_map(|value| value.to_string())].boxed()
        }
        ValueKind::NumberList(range) => {
            vec(generate_number(range), 1..4).prop_map(|values| values.iter().join(",")).boxed()
        }
        ValueKind::Interval(range) => (generate_number(range), generate_number(range))
            .prop_map(|(start, end)| format!("{},{}", start.min(end), start.max(end)))
            .boxed(),
        ValueKind::Choice(_) | ValueKind::Method | ValueKind::Role => {
            select(setting.kind.list_choices().unwrap()).prop_map(|(value, _)| value.to_string()).boxed()
        }
        ValueKind::Rename => (".{1,8}", ".{1,8}").prop_map(|(level, name)| format_rename([&level, &name])).boxed(),
        ValueKind::Text | ValueKind::TextList | ValueKind::Level => ".{1,8}".boxed(),
    };
    // Factor names have at least four characters, because two `hold.` keys with the same factor are invalid.
    let factor_pattern = if setting.is_prefix() { ".{4,8}" } else { "" };
    (factor_pattern.prop_map(|factor_name| format!("{}{factor_name}", setting.key)), value_strategy).boxed()
}

/// Generates the bounds of `range` and values between them.
fn generate_number(range: NumberRange) -> impl Strategy<Value = f64> {
    let interior_values =
        (range.min..=range.max).prop_map(move |value| if range.is_integer { value.floor() } else { value });
    prop_oneof![Just(range.min), Just(range.max), interior_values]
}
