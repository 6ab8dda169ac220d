//! The list of link keys in `--help`, generated from the table of settings.

use itertools::{Itertools, chain};
use unbraid_api::{
    link::Link,
    methods::METHODS,
    settings::{EXAMPLES, SETTINGS, SettingSpec, Stage},
};

pub fn format_link_keys() -> String {
    format!("Link keys, joined as 'key=value&key=value':\n{}", SETTINGS.iter().map(describe_setting).join("\n"))
}

fn describe_setting(setting: &SettingSpec) -> String {
    let key_suffix = if setting.is_prefix() { "COLUMN" } else { "" };
    let method_links = list_method_links(setting);
    let method_keys = method_links.iter().map(|link| link.get_method().key).join(", ");
    let lines = chain!(
        [format!("  {}{key_suffix}: {}", setting.key, setting.kind.describe_values()), setting.help.into()],
        (setting.key == "data").then(|| format!("Examples: {}", EXAMPLES.iter().map(|(key, _)| key).join(", "))),
        (setting.stage == Stage::Method).then(|| format!("Methods: {method_keys}")),
        describe_defaults(setting.key, &method_links),
    );
    lines.format("\n      ").to_string()
}

/// Returns a link for each method that reads `setting`.
fn list_method_links(setting: &SettingSpec) -> Vec<Link> {
    let links = METHODS.iter().map(|method| Link::parse(&format!("method={}", method.key)));
    links.filter(|link| link.is_applicable(setting)).collect()
}

/// Returns the default of `key`, followed by each other value that it has for a method of `method_links` or a preset.
fn describe_defaults(key: &str, method_links: &[Link]) -> Option<String> {
    let first_link = method_links.first()?;
    let is_shared = method_links.iter().map(|link| link.get_default(key)).all_equal();
    let base_default = if is_shared || first_link.get_method().is_default() { first_link.get_default(key) } else { "" };
    let other_defaults = method_links.iter().flat_map(|link| {
        let paper_link = link.clone().with_overrides(&Link::parse("preset=paper"));
        let has_preset = link.get_method().setting_keys.contains(&"preset");
        let [default, paper_default] = [link, &paper_link].map(|link| link.get_default(key));
        let method_key = link.get_method().key;
        chain(
            (default != base_default).then(|| (default, method_key.to_string())),
            (has_preset && paper_default != default).then(|| (paper_default, format!("{method_key} (paper)"))),
        )
    });
    let other_defaults = other_defaults.collect_vec();
    let describe_value = |&(value, _): &(&str, String)| {
        let cases = other_defaults.iter().filter(|(other_value, _)| *other_value == value).map(|(_, case)| case);
        format!("{value} for {}", cases.format(", "))
    };
    let descriptions = chain(
        (!base_default.is_empty()).then(|| base_default.to_string()),
        other_defaults.iter().unique_by(|(value, _)| value).map(describe_value),
    );
    Some(descriptions.format("; ").to_string()).filter(|text| !text.is_empty()).map(|text| format!("Default: {text}"))
}
