//! Tests of the comparison with a shared link's `expect`.

use unbraid_api::{
    link::Link,
    share::{MatchLevel, compare_with_link, create_share_link},
};

use crate::support::{get_fixture_path, open_file, run_engine};

#[test]
fn truncated_expect_is_never_reported_as_a_difference() {
    let summary = run_engine("method=pca", &[open_file(get_fixture_path("odd-h5ad/plain.h5ad"))]).unwrap().to_summary();
    let expect_value = create_share_link(&summary).get("expect").unwrap().to_string();
    let other_expect_value = expect_value.replace(&summary.fingerprint, "0123456789abcdef");
    let compare_expect_value =
        |expect_value: &str| compare_with_link(&Link::parse(&format!("expect={expect_value}")), &summary).unwrap();
    for length in 0..=expect_value.len() {
        let expected = if length < summary.fingerprint.len() { MatchLevel::Unknown } else { MatchLevel::Identical };
        assert_eq!(compare_expect_value(&expect_value[..length]).match_level, expected, "length {length}");

        // Two decimals of the last score are enough to compare it.
        let expected = if length < expect_value.len() - 1 { MatchLevel::Unknown } else { MatchLevel::Close };
        let comparison = compare_expect_value(&other_expect_value[..length]);
        assert_eq!(comparison.match_level, expected, "length {length}");
        assert_eq!(comparison.reason.contains("\"expect\" is incomplete"), expected == MatchLevel::Unknown);
    }
}
