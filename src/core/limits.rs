//! The largest inputs that Unbraid accepts. `docs/data.md` lists them.
//!
//! A browser limits a worker to 4 GB. A limit that follows from this has a higher value in a native build, where it
//! only rejects a corrupt header or a mistyped setting before anything is allocated.

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Limit {
    pub max: u64,
    browser_max: u64,
    quantity_name: &'static str,
    hint_text: &'static str,
}

impl Limit {
    const fn new(max: u64, quantity_name: &'static str, hint_text: &'static str) -> Self {
        Self { max, browser_max: max, quantity_name, hint_text }
    }

    const fn with_native_max(self, native_max: u64) -> Self {
        if cfg!(target_family = "wasm") { self } else { Self { max: native_max, ..self } }
    }

    /// Returns the limit with its value in a browser, for a decision that must be the same in every build.
    #[must_use]
    pub const fn for_browser(self) -> Self {
        Self { max: self.browser_max, ..self }
    }

    /// Returns an error if the product of `sizes` exceeds the limit.
    pub fn check_size<T: TryInto<u64>>(self, sizes: impl IntoIterator<Item = T>) -> Result<()> {
        let actual = sizes.into_iter().map(|size| size.try_into().unwrap_or(u64::MAX)).fold(1, u64::saturating_mul);
        if actual <= self.max {
            return Ok(());
        }
        Err(Error::TooLarge {
            quantity_name: self.quantity_name.into(),
            actual,
            limit: self.max,
            hint_text: self.hint_text.into(),
        })
    }
}

/// The offsets of a sparse matrix are `u32`.
pub const NONZERO_VALUE_LIMIT: Limit =
    Limit::new(250_000_000, "Non-zero values", "Save fewer cells or genes.").with_native_max(4_000_000_000);
pub const DENSE_VALUE_LIMIT: Limit = Limit::new(20_000_000_000, "Values in a dense matrix", "Save it as a sparse one.");
pub const ARRAY_VALUE_LIMIT: Limit =
    Limit::new(150_000_000, "Values in an array", "Save fewer or wider time bins.").with_native_max(1_000_000_000);
/// This and `FEATURE_LIMIT` must be below 2²⁴, because indices are also stored as `f32`.
pub const ROW_LIMIT: Limit = Limit::new(7_000_000, "Rows", "Save fewer cells.").with_native_max(16_000_000);
pub const FEATURE_LIMIT: Limit =
    Limit::new(2_000_000, "Features", "Save fewer genes, neurons or time bins.").with_native_max(16_000_000);
pub const DECOMPRESSED_BYTE_LIMIT: Limit =
    Limit::new(1_000_000_000, "Bytes after decompression", "Save cells as .h5ad, and arrays in single precision.")
        .with_native_max(4_000_000_000);
/// It applies to the opened files together with the entries of their archives.
pub const FILE_LIMIT: Limit =
    Limit::new(100_000, "Files", "Open the data's own directory, or save a Zarr store with larger chunks.");
/// It applies to a file that is decompressed as a stream, of which only a part is kept in memory.
pub const STREAMED_BYTE_LIMIT: Limit =
    Limit::new(16_000_000_000, "Bytes to decompress", "Save only the counts and the labels.")
        .with_native_max(200_000_000_000);
pub const TABLE_ROW_LIMIT: Limit =
    Limit::new(20_000_000, "Rows of a table", "Save cells as .h5ad, and trials as an array.")
        .with_native_max(200_000_000);
pub const FACTOR_LIMIT: Limit = Limit::new(8, "Factors", "Choose fewer label columns.");
pub const COMBINATION_LIMIT: Limit =
    Limit::new(2_000, "Combinations of levels for dPCA", "Choose fewer factors or levels.");
pub const CONDITION_MEAN_LIMIT: Limit =
    Limit::new(40_000_000, "Condition means", "Use a shorter window or fewer levels.").with_native_max(160_000_000);
pub const DPCA_RANK_LIMIT: Limit = Limit::new(
    3_000,
    "Dimensions of dPCA's regression",
    "Use fewer neurons or a shorter window, and with many features choose diagonal noise.",
)
.with_native_max(10_000);
pub const RESPONSE_VALUE_LIMIT: Limit =
    Limit::new(4_000_000, "Genes × cell types in the response table", "Choose a cell type column with fewer levels.")
        .with_native_max(40_000_000);
pub const PSEUDOBULK_VALUE_LIMIT: Limit =
    Limit::new(25_000_000, "Genes × pseudobulk samples of a cell type", "Choose a replicate column with fewer levels.")
        .with_native_max(250_000_000);
pub const SWEEP_MODEL_LIMIT: Limit =
    Limit::new(256, "Models in a sweep", "Shorten the lists of β, capacity, γ and seed, or lower restarts.");
pub const FOLD_LIMIT: Limit =
    Limit::new(100, "Levels to cross-validate", "Keep fewer levels (keep), or cross-validate another factor.");
pub const FOLD_VALUE_LIMIT: Limit =
    Limit::new(1_000_000, "Features in all cross-validation folds", "Keep fewer levels (keep) or genes (genes).")
        .with_native_max(10_000_000);
pub const WEIGHT_LIMIT: Limit =
    Limit::new(100_000_000, "Weights in all models", "Use fewer models, hidden units or inputs.")
        .with_native_max(500_000_000);
pub const BATCH_VALUE_LIMIT: Limit =
    Limit::new(32_000_000, "Values in a batch", "Use a smaller batch.").with_native_max(250_000_000);
pub const PCA_VALUE_LIMIT: Limit =
    Limit::new(60_000_000, "Values in the principal components", "Lower pcs, or use a subset.")
        .with_native_max(1_100_000_000);
pub const LATENT_VALUE_LIMIT: Limit =
    Limit::new(50_000_000, "Latent values in all models", "Use fewer models, or a subset.")
        .with_native_max(1_000_000_000);
pub const EXPORTED_VALUE_LIMIT: Limit = Limit::new(
    60_000_000,
    "Non-zero values to save with a run",
    "Export the report, the latents and the weights instead.",
)
.with_native_max(250_000_000);
/// It must not exceed `EXPORTED_VALUE_LIMIT`, which writing the file checks too.
pub const PREDICTED_VALUE_LIMIT: Limit = Limit::new(
    60_000_000,
    "Non-zero values of the predicted cells",
    "Export the predicted means as CSV instead, or use a subset of the cells.",
)
.with_native_max(250_000_000);
/// It applies to an export into memory. The command line streams the file instead.
pub const EXPORTED_FILE_BYTE_LIMIT: Limit = Limit::new(
    1_000_000_000,
    "Bytes of an .h5ad file to copy",
    "Export the latents as CSV instead, and join them to the file by cell name.",
);
pub const PROGRAM_LINE_LIMIT: Limit =
    Limit::new(5_000_000, "Lines of the programs' table", "Export the .h5ad file instead, or use fewer genes (genes).")
        .with_native_max(50_000_000);
pub const GENE_SET_BYTE_LIMIT: Limit =
    Limit::new(50_000_000, "Bytes of a .gmt file", "Use a smaller collection.").with_native_max(500_000_000);
/// A label column with more distinct values than this is treated as identifiers.
pub const MAX_LEVEL_COUNT: usize = 1_000;
