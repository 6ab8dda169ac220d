//! The validated, typed form of a link. Each stage's configuration is also that stage's cache key.

use itertools::iproduct;
use serde::{Deserialize, Serialize, de::DeserializeOwned, de::IntoDeserializer};
use unbraid_core::{
    Error, Result, limits,
    text::format_list,
    training::{Hyperparameters, Objective, Schedule},
};

use crate::{
    column_edits::ColumnEdits,
    device::Device,
    import::{FeatureKind, Role, TableLayout},
    link::Link,
    methods::MethodFamily,
    settings::{EXAMPLES, SettingSpec, is_example},
};

#[derive(Clone, Debug, PartialEq)]
pub struct RunConfig {
    pub load: LoadConfig,
    pub preprocess: PreprocessConfig,
    /// The rows that a prediction starts from.
    pub source_levels: FactorLevels,
    /// The factor whose levels are held out in turn.
    pub cross_validation_factor: Option<String>,
    pub method: MethodConfig,
    /// Every combination of the listed β, capacities, γ and seeds. It is never empty.
    pub sweep: Vec<Hyperparameters>,
    /// `None` selects the faster device.
    pub device: Option<Device>,
}

/// Factor names, each with a level.
pub type FactorLevels = Vec<(String, String)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadConfig {
    pub matrix_name: Option<String>,
    pub name_column: Option<String>,
    pub has_cells_in_rows: Option<bool>,
    pub table_layout: Option<TableLayout>,
    pub feature_kind: Option<FeatureKind>,
    /// Names of columns or rows, each with the role that the link gives it.
    pub roles: Vec<(String, Role)>,
    pub axes: Vec<String>,
    pub event: Option<String>,
    pub time_range: Option<[f64; 2]>,
    pub bin_width: Option<f64>,
    /// The units of spike time in a second.
    pub clock_rate: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PreprocessConfig {
    /// The other fields name the edited columns and levels.
    pub column_edits: ColumnEdits,
    pub value_scale: Option<ValueScale>,
    /// `None` selects the data set's default factors.
    pub factors: Option<Vec<String>>,
    /// Columns that are not default factors, because they are covariates of the method.
    pub non_default_factors: Vec<String>,
    pub included_levels: FactorLevels,
    pub subset_size: Option<usize>,
    pub gene_selection: GeneSelection,
    pub is_simultaneous: Option<bool>,
    pub smoothing_sigma: f64,
    pub window: Option<[usize; 2]>,
    pub min_trial_count: usize,
    /// `None` derives it from the data. It is 0 unless the method is dPCA.
    pub min_level_trial_count: Option<usize>,
    pub held_out_levels: FactorLevels,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GeneSelection {
    /// The number of highly variable genes to keep. 0 keeps all.
    pub variable_gene_count: usize,
    pub excluded_families: Vec<String>,
    pub excluded_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MethodConfig {
    Vae(VaeConfig),
    Nmf(NmfConfig),
    Pca(PcaConfig),
    Dpca(DpcaConfig),
}

#[derive(Clone, Debug, PartialEq)]
pub struct VaeConfig {
    pub objective: Objective,
    /// The `paper` preset has batch norm and dropout, and does not rescale the inputs.
    pub is_paper_preset: bool,
    /// Whether the decoder is a sum of one small network per latent.
    pub is_additive: bool,
    pub latent_count: usize,
    pub hidden_width: usize,
    /// The number of principal components to train on. 0 trains on the features.
    pub pc_count: usize,
    pub schedule: Schedule,
    /// The number of models that are trained for each entry of the sweep.
    pub restart_count: usize,
    pub covariate_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NmfConfig {
    pub latent_count: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PcaConfig {
    pub is_probabilistic: bool,
    pub latent_count: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DpcaConfig {
    pub is_probabilistic: bool,
    pub component_count: usize,
    pub groups: Vec<String>,
    pub time_splits: Vec<usize>,
    /// `None` finds the column from the design, and an empty name selects no column.
    pub sample_column: Option<String>,
    /// `None` selects λ by cross-validation.
    pub lambda: Option<f64>,
    pub noise_model: Option<NoiseModel>,
    pub shuffle_count: usize,
    pub split_count: usize,
    pub seed: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ValueScale {
    Counts,
    Logged,
    Scaled,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoiseModel {
    None,
    Diagonal,
    Full,
}

/// Returns the link value of a unit variant, such as `diagonal` for [`NoiseModel::Diagonal`].
pub fn format_choice(choice: impl Serialize) -> String {
    serde_json::to_string(&choice).unwrap_or_default().replace('"', "")
}

/// Returns the variant of `T` that `link` has for `key`, if there is one.
pub fn parse_choice<T: DeserializeOwned>(link: &Link, key: &str) -> Option<T> {
    parse_variant(link.get_or_default(key))
}

fn parse_variant<T: DeserializeOwned>(value: &str) -> Option<T> {
    T::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(value)).ok()
}

fn parse_text(link: &Link, key: &str) -> Option<String> {
    link.get(key).filter(|text| !text.is_empty()).map(String::from)
}

fn parse_names(link: &Link, key: &str) -> Vec<String> {
    link.get_values(key).into_iter().filter(|name| !name.is_empty()).collect()
}

fn parse_numbers(link: &Link, key: &str) -> Vec<f64> {
    link.get_or_default(key).split(',').filter_map(|item| item.trim().parse().ok()).collect()
}

fn parse_number(link: &Link, key: &str) -> Option<f64> {
    parse_numbers(link, key).first().copied()
}

fn parse_count(link: &Link, key: &str) -> usize {
    parse_number(link, key).unwrap_or_default() as usize
}

fn parse_range(link: &Link, key: &str) -> Option<[f64; 2]> {
    parse_numbers(link, key).try_into().ok()
}

impl RunConfig {
    pub fn from_link(link: &Link) -> Result<Self> {
        validate_link(link)?;
        Ok(Self {
            load: LoadConfig::from_link(link),
            preprocess: PreprocessConfig::from_link(link),
            source_levels: link.get_levels("from."),
            cross_validation_factor: parse_text(link, "cross-validate"),
            method: MethodConfig::from_link(link),
            sweep: parse_sweep(link)?,
            device: parse_choice(link, "device"),
        })
    }

    /// The first seed, which is the only one that methods other than the VAEs use.
    pub fn seed(&self) -> u32 {
        self.sweep[0].seed
    }
}

impl LoadConfig {
    fn from_link(link: &Link) -> Self {
        Self {
            matrix_name: parse_text(link, "matrix"),
            name_column: parse_text(link, "names"),
            has_cells_in_rows: link.get("cells").map(|orientation| orientation == "rows"),
            table_layout: parse_choice(link, "layout"),
            feature_kind: parse_choice(link, "features"),
            roles: (link.get_levels("role.").into_iter())
                .filter_map(|(name, role)| Some((name, parse_variant(&role)?)))
                .collect(),
            axes: link.get_values("axis"),
            event: parse_text(link, "event"),
            time_range: parse_range(link, "span"),
            bin_width: parse_number(link, "bin"),
            clock_rate: parse_number(link, "clock"),
        }
    }

    /// Returns the role that the link gives to the column or row `name`.
    pub fn get_role(&self, name: &str) -> Option<Role> {
        self.roles.iter().rfind(|(role_name, _)| role_name == name).map(|&(_, role)| role)
    }
}

impl PreprocessConfig {
    fn from_link(link: &Link) -> Self {
        Self {
            column_edits: ColumnEdits::from_link(link),
            value_scale: parse_choice(link, "values"),
            factors: link.get("factor").map(|_| parse_names(link, "factor")),
            non_default_factors: if link.get("factor").is_none() && link.get_method().is_vae() {
                parse_names(link, "covariate")
            } else {
                vec![]
            },
            included_levels: link.get_levels("keep."),
            subset_size: parse_number(link, "subset").map(|row_count| row_count as usize),
            gene_selection: GeneSelection {
                variable_gene_count: parse_count(link, "genes"),
                excluded_families: parse_names(link, "exclude-family"),
                excluded_names: parse_names(link, "exclude"),
            },
            is_simultaneous: match (link.get("recorded"), link.get("noise")) {
                (None, Some("full")) => Some(true),
                (recording_mode, _) => recording_mode.map(|recording_mode| recording_mode == "together"),
            },
            smoothing_sigma: parse_number(link, "smooth").unwrap_or_default(),
            window: parse_range(link, "window").map(|bounds| bounds.map(|bin| bin as usize)),
            min_trial_count: parse_count(link, "min-trials"),
            min_level_trial_count: if link.get_method().is_dpca() {
                parse_number(link, "min-level-trials").map(|trial_count| trial_count as usize)
            } else {
                Some(0)
            },
            held_out_levels: link.get_levels("hold."),
        }
    }
}

impl MethodConfig {
    fn from_link(link: &Link) -> Self {
        let latent_count = parse_count(link, "latents");
        match link.get_method().family {
            MethodFamily::Vae(objective) => Self::Vae(VaeConfig::from_link(link, objective, false)),
            MethodFamily::AdditiveVae => Self::Vae(VaeConfig::from_link(link, Objective::Capacity, true)),
            MethodFamily::Nmf => Self::Nmf(NmfConfig { latent_count }),
            MethodFamily::Pca { is_probabilistic } => Self::Pca(PcaConfig { is_probabilistic, latent_count }),
            MethodFamily::Dpca { is_probabilistic } => Self::Dpca(DpcaConfig {
                is_probabilistic,
                component_count: parse_count(link, "components"),
                groups: link.get_values("group"),
                time_splits: parse_numbers(link, "cut").into_iter().map(|bin| bin as usize).collect(),
                sample_column: link.get("sample").map(String::from),
                lambda: parse_number(link, "lambda").filter(|_| !is_probabilistic),
                noise_model: parse_choice(link, "noise"),
                shuffle_count: if is_probabilistic { 0 } else { parse_count(link, "shuffles") },
                split_count: parse_count(link, "splits"),
                seed: parse_number(link, "seed").unwrap_or_default() as u32,
            }),
        }
    }
}

impl VaeConfig {
    fn from_link(link: &Link, objective: Objective, is_additive: bool) -> Self {
        Self {
            objective,
            is_paper_preset: !is_additive && link.get_or_default("preset") == "paper",
            is_additive,
            latent_count: parse_count(link, "latents"),
            hidden_width: parse_count(link, "hidden"),
            pc_count: parse_count(link, "pcs"),
            schedule: Schedule {
                step_count: parse_count(link, "steps"),
                batch_size: parse_count(link, "batch"),
                learning_rate: parse_number(link, "rate").unwrap_or_default() as f32,
                ramp_fraction: parse_number(link, "ramp").unwrap_or_default() as f32,
            },
            restart_count: parse_count(link, "restarts").max(1),
            covariate_names: parse_names(link, "covariate"),
        }
    }
}

fn parse_sweep(link: &Link) -> Result<Vec<Hyperparameters>> {
    let value_lists = ["beta", "capacity", "gamma", "seed"].map(|key| {
        let is_setting_applicable = SettingSpec::find(key).is_some_and(|setting| link.is_applicable(setting));
        if is_setting_applicable { parse_numbers(link, key) } else { vec![0.0] }
    });
    limits::SWEEP_MODEL_LIMIT.check_size(value_lists.iter().map(Vec::len))?;
    let [betas, capacities, gammas, seeds] = value_lists;
    let combinations = iproduct!(betas, capacities, gammas, seeds);
    Ok(combinations
        .map(|(beta, capacity, gamma, seed)| Hyperparameters { beta, capacity, gamma, seed: seed as u32 })
        .collect())
}

fn validate_link(link: &Link) -> Result<()> {
    // The version is validated first, since a newer link may have unknown keys.
    for (key, value) in [("v", link.get_or_default("v"))].into_iter().chain(link.pairs()) {
        let setting = SettingSpec::find(key)
            .ok_or_else(|| Error::link(key, "is not a setting, so the link may have been truncated or altered"))?;
        setting.validate_value(key, value)?;
        if matches!(setting.key, "hold." | "from.") && link.get(key) != Some(value) {
            return Err(Error::link(key, "is given twice, but takes one level"));
        }
    }
    let data_source = link.get_or_default("data");
    if data_source != "file" && !data_source.starts_with("https://") && !is_example(data_source) {
        let example_keys = format_list(EXAMPLES.iter().map(|(key, _)| key));
        let message = format!("is \"{data_source}\", but must be file, an https:// URL or one of {example_keys}");
        return Err(Error::link("data", message));
    }
    Ok(())
}
