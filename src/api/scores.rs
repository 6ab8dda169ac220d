//! The disentanglement scores of one representation.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use unbraid_core::NamedMap;

/// A latent with a lower mean KL than this carries no information about its row.
pub const INACTIVE_KL: f64 = 0.01;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores {
    /// By factor and latent: the precision with which that latent alone identifies the factor.
    pub table: NamedMap<Vec<f64>>,
    /// By factor and latent.
    pub eta2: NamedMap<Vec<f64>>,
    /// The scalar scores by key. A score is `None` where it is undefined, such as with one factor.
    pub summary: NamedMap<Option<f64>>,
}

impl Scores {
    /// Returns the highest precision for `factor_name` among the active latents.
    pub fn get_best_score(&self, factor_name: &str, kl: &[f64]) -> Option<f64> {
        find_best_latent(self.table.get(factor_name)?, kl).map(|(_, score)| score)
    }

    pub fn get_summary_score(&self, key: &str) -> Option<f64> {
        *self.summary.get(key)?
    }
}

/// Returns the index and the value of the active latent with the highest of `values`.
pub fn find_best_latent(values: &[f64], kl: &[f64]) -> Option<(usize, f64)> {
    let candidates = values.iter().copied().enumerate().filter(|&(latent_index, _)| is_latent_active(kl, latent_index));
    candidates.reduce(
        |best_entry @ (_, best_value), next_entry @ (_, value)| {
            if value > best_value { next_entry } else { best_entry }
        },
    )
}

/// Every latent is active if `kl` is empty.
pub fn is_latent_active(kl: &[f64], latent_index: usize) -> bool {
    kl.get(latent_index).is_none_or(|&kl| kl >= INACTIVE_KL)
}

/// The JSON layout, in which the scalar scores are siblings of the tables. postcard cannot encode `flatten`, so messages
/// use a tuple instead.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Scores")]
struct ScoresJson {
    table: NamedMap<Vec<f64>>,
    eta2: NamedMap<Vec<f64>>,
    #[serde(flatten)]
    summary: NamedMap<Option<f64>>,
}

impl Serialize for Scores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            ScoresJson::serialize(self, serializer)
        } else {
            (&self.table, &self.eta2, &self.summary).serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Scores {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            ScoresJson::deserialize(deserializer)
        } else {
            Deserialize::deserialize(deserializer).map(|(table, eta2, summary)| Self { table, eta2, summary })
        }
    }
}
