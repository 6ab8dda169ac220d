//! The methods that a link can select. The page and the engine both read this table.

use unbraid_core::training::Objective;

#[derive(Debug, PartialEq)]
pub struct MethodSpec {
    /// The value of the link key `method`.
    pub key: &'static str,
    pub label: &'static str,
    pub family: MethodFamily,
    /// The settings that the method reads, besides those that apply to every method.
    pub setting_keys: &'static [&'static str],
}

/// Methods of one family share a configuration type and an implementation in the engine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MethodFamily {
    Vae(Objective),
    AdditiveVae,
    Nmf,
    Pca { is_probabilistic: bool },
    Dpca { is_probabilistic: bool },
}

const DPCA_KEYS: &[&str] =
    &["components", "group", "cut", "sample", "lambda", "noise", "shuffles", "splits", "min-level-trials"];
const PENALIZED_VAE_KEYS: &[&str] =
    &["preset", "beta", "gamma", "latents", "steps", "hidden", "batch", "rate", "pcs", "restarts", "covariate"];

/// The method that the page offers first for the user's own cells.
pub const OFFERED_CELL_METHOD: &str = "additive-vae";

/// The first entry is the default.
pub static METHODS: &[MethodSpec] = &[
    MethodSpec {
        key: "beta-vae",
        label: "β-VAE",
        family: MethodFamily::Vae(Objective::Capacity),
        setting_keys: &[
            "preset",
            "beta",
            "capacity",
            "latents",
            "steps",
            "ramp",
            "hidden",
            "batch",
            "rate",
            "pcs",
            "restarts",
            "covariate",
        ],
    },
    MethodSpec {
        key: "additive-vae",
        label: "Additive VAE",
        family: MethodFamily::AdditiveVae,
        setting_keys: &[
            "beta",
            "gamma",
            "latents",
            "steps",
            "ramp",
            "hidden",
            "batch",
            "rate",
            "pcs",
            "restarts",
            "covariate",
        ],
    },
    MethodSpec {
        key: "dhsic-vae",
        label: "dHSIC-VAE",
        family: MethodFamily::Vae(Objective::Dhsic),
        setting_keys: PENALIZED_VAE_KEYS,
    },
    MethodSpec {
        key: "tc-vae",
        label: "β-TCVAE",
        family: MethodFamily::Vae(Objective::TotalCorrelation),
        setting_keys: PENALIZED_VAE_KEYS,
    },
    MethodSpec {
        key: "dpca",
        label: "Demixed PCA",
        family: MethodFamily::Dpca { is_probabilistic: false },
        setting_keys: DPCA_KEYS,
    },
    MethodSpec {
        key: "probabilistic-dpca",
        label: "Probabilistic dPCA",
        family: MethodFamily::Dpca { is_probabilistic: true },
        setting_keys: &["components", "group", "cut", "sample", "noise", "min-level-trials"],
    },
    MethodSpec {
        key: "pca",
        label: "PCA",
        family: MethodFamily::Pca { is_probabilistic: false },
        setting_keys: &["latents"],
    },
    MethodSpec {
        key: "probabilistic-pca",
        label: "Probabilistic PCA",
        family: MethodFamily::Pca { is_probabilistic: true },
        setting_keys: &["latents"],
    },
    MethodSpec { key: "nmf", label: "NMF", family: MethodFamily::Nmf, setting_keys: &["latents"] },
];

impl MethodSpec {
    pub fn find(key: &str) -> Option<&'static Self> {
        METHODS.iter().find(|method| method.key == key)
    }

    pub fn is_default(&self) -> bool {
        self.key == METHODS[0].key
    }

    pub fn is_vae(&self) -> bool {
        matches!(self.family, MethodFamily::Vae(_) | MethodFamily::AdditiveVae)
    }

    pub fn is_dpca(&self) -> bool {
        matches!(self.family, MethodFamily::Dpca { .. })
    }
}
