//! The note that states what dPCA's percentages describe, and how much of them is noise.

use unbraid_api::report::DpcaResult;
use unbraid_core::text::pluralize;

/// `row_noun` is the singular noun for the rows that a condition mean averages.
pub fn describe_explained_variance(result: &DpcaResult, row_noun: &str) -> String {
    let mut note = format!("Percentages describe the variance of the condition means, not of single {row_noun}s.");
    if let Some(signal_percent) = result.compute_signal_percent()
        && let Some(dpca_percent) = result.cumulative_percent.last()
        && let Some(pca_percent) = result.cumulative_pca_percent.last()
        && let Some(noise_gap) = result.compute_noise_gaps().last()
    {
        note += &format!(
            " An estimated {signal_percent:.1} % of it is signal, and the rest is noise. With {}, dPCA explains \
             {dpca_percent:.1} % and PCA {pca_percent:.1} %.",
            pluralize(result.cumulative_percent.len(), "component")
        );
        if *noise_gap >= 0.05 {
            let percent_difference = pca_percent - dpca_percent;
            note += &format!(
                " Of the {percent_difference:.1} points between them, {noise_gap:.1} are noise that PCA fits."
            );
        }
    }
    note
}
