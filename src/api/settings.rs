//! The table of settings, which validates links, orders their keys and builds the page's controls.

use crate::setting_spec::SettingValues;
pub use crate::setting_spec::{NumberRange, SettingSpec, Stage, ValueKind, find_label};

pub const EXAMPLES: &[(&str, &str)] = &[
    ("immune", "Immune cells (simulated)"),
    ("trajectory", "Branching development (simulated)"),
    ("discs", "Images of discs (simulated)"),
    ("memory", "Working-memory neurons (simulated)"),
    ("pbmc", "700 blood cells (10x Genomics)"),
];

/// Returns whether `data_source`, a value of the key `data`, names an example.
pub fn is_example(data_source: &str) -> bool {
    find_label(EXAMPLES, data_source).is_some()
}

fn select_preset_value(
    values: &dyn SettingValues,
    quick_value: &'static str,
    paper_value: &'static str,
) -> &'static str {
    if values.get_value("preset") == "paper" { paper_value } else { quick_value }
}

/// Returns the default of the additive VAE, or else that of the preset.
fn select_network_value(
    values: &dyn SettingValues,
    additive_value: &'static str,
    quick_value: &'static str,
    paper_value: &'static str,
) -> &'static str {
    if is_additive(values) { additive_value } else { select_preset_value(values, quick_value, paper_value) }
}

fn is_additive(values: &dyn SettingValues) -> bool {
    values.get_value("method") == "additive-vae"
}

/// Whether the method is made to find many gene programs.
fn finds_programs(values: &dyn SettingValues) -> bool {
    is_additive(values) || values.get_value("method") == "nmf"
}

fn get_default_beta(values: &dyn SettingValues) -> &'static str {
    match values.get_value("method") {
        "beta-vae" => select_preset_value(values, "4", "5"),
        "additive-vae" => "0.05",
        "tc-vae" => select_preset_value(values, "3", "1"),
        _ => "1",
    }
}

fn get_default_gamma(values: &dyn SettingValues) -> &'static str {
    match values.get_value("method") {
        "additive-vae" => "0.05",
        "tc-vae" => select_preset_value(values, "2", "5"),
        _ => "50",
    }
}

/// Adam changes every weight by about the learning rate, so the output of a wider layer changes more, and needs a lower
/// rate.
fn get_default_learning_rate(values: &dyn SettingValues) -> &'static str {
    let is_at_most = |key, max| values.get_value(key).trim().parse().is_ok_and(|value: f64| value <= max);
    let quick_rate = if is_at_most("hidden", 64.0) && !is_at_most("pcs", 0.0) {
        "0.006"
    } else if is_at_most("hidden", 256.0) {
        "0.002"
    } else {
        "0.001"
    };
    select_network_value(values, if quick_rate == "0.006" { "0.01" } else { quick_rate }, quick_rate, "0.001")
}

/// The settings that name a part of the data, whose meaning changes with its axes.
const AXIS_DEPENDENTS: &[&str] = &[
    "sha",
    "hash",
    "derive.",
    "rename.",
    "order.",
    "factor",
    "group",
    "keep.",
    "hold.",
    "from.",
    "cross-validate",
    "covariate",
    "sample",
    "exclude",
    "window",
    "cut",
    "recorded",
    "noise",
    "min-level-trials",
];

/// Canonical links list their keys in this order, and are keys in the browser's store: do not reorder the rows.
#[rustfmt::skip]
pub static SETTINGS: &[SettingSpec] = {
    use {NumberRange as Range, SettingSpec as Spec, Stage::*, ValueKind::{AutoOrNumber, Choice, Interval, Level, Number, NumberList, Rename, Role, Text, TextList}};
    &[
        Spec::new("v", Source, Choice(&[("1", "1")]), "Link version", "The version of the link's format.")
            .with_default(|_| "1"),
        Spec::new("data", Source, Text, "Data", "An example, an https:// URL, or file.")
            .with_default(|_| "immune"),
        Spec::new("sha", Source, Text, "Data hash", "Identifies the data by its values and labels."),
        Spec::new("hash", Source, Text, "Full data hash", "Identifies the data by everything that was read from it."),
        Spec::new("matrix", Load, Text, "Matrix", "Which matrix or variable of the file to read.")
            .with_dependents(&["sha", "hash", "values", "names", "axis", "min-level-trials"]),
        Spec::new("names", Load, Text, "Feature names", "The column that names the genes.")
            .with_dependents(&["sha", "hash"]),
        Spec::new("cells", Load, Choice(&[("rows", "Rows"), ("columns", "Columns")]), "Cells are in",
            "Whether each cell of a table is a row or a column.")
            .with_dependents(AXIS_DEPENDENTS),
        Spec::new("layout", Load, Choice(&[("wide", "A matrix"), ("long", "One value in each row"), ("spikes", "One spike in each row")]), "The table holds",
            "How the values of a table are arranged.")
            .with_dependents(AXIS_DEPENDENTS),
        Spec::new("features", Load, Choice(&[("genes", "Genes of cells"), ("neurons", "Neurons in trials")]), "Features are",
            "Counts of genes are normalized and logged. The activity of neurons is used as it is.")
            .with_dependents(AXIS_DEPENDENTS),
        Spec::new("role.", Load, Role, "Role", "What a column holds, or a row if the cells are in columns.")
            .with_dependents(AXIS_DEPENDENTS),
        Spec::new("axis", Load, TextList, "Axes", "The array's axes in order: neuron, time, trial, or a factor's name.")
            .with_dependents(AXIS_DEPENDENTS),
        Spec::new("event", Load, Text, "Align to", "The time in each trial that counts as zero.")
            .with_dependents(&["sha", "hash", "span", "window", "cut", "min-level-trials"]),
        Spec::new("span", Load, Interval(Range::new_real(-3600.0, 3600.0)), "Span (s)", "Start and end around the event, as -1,2.")
            .with_dependents(&["sha", "hash", "window", "cut", "min-level-trials"]),
        Spec::new("bin", Load, Number(Range::new_real(0.001, 600.0)), "Bin width (s)", "Spikes are counted in bins this wide.")
            .with_dependents(&["sha", "hash", "window", "cut"]),
        Spec::new("clock", Load, Number(Range::new_real(1e-3, 1e9)), "Spike clock (Hz)",
            "Units of spike time in a second: 1000 for milliseconds, or the sampling rate.")
            .with_dependents(&["sha", "hash", "window", "cut", "min-level-trials"]),
        Spec::new("values", Preprocess, Choice(&[("counts", "Counts"), ("logged", "Logged"), ("scaled", "Scaled")]), "Value scale",
            "Counts are scaled to the median total and logged. The others are used as they are."),
        Spec::new("derive.", Preprocess, TextList, "Derived factor",
            "A new column has a level for each combination of other columns. Rename its levels to merge them."),
        Spec::new("rename.", Preprocess, Rename, "Level names", "Levels with the same name are merged. The file is not changed."),
        Spec::new("order.", Preprocess, Level, "Level order", "The first levels, by their new names. The others follow."),
        Spec::new("factor", Preprocess, TextList, "Factors", "The label columns to score against, or to demix.")
            .with_dependents(&["group", "hold.", "from.", "cross-validate", "sample", "min-level-trials"]),
        Spec::new("keep.", Preprocess, Level, "Levels", "Use only the rows of these levels.")
            .with_dependents(&["min-level-trials"]),
        Spec::new("subset", Preprocess, Number(Range::new_integer(1, 7_000_000)), "Random subset", "Use only this many rows.")
            .with_dependents(&["sha", "hash", "min-level-trials"]),
        Spec::new("genes", Preprocess, Number(Range::new_integer(0, 2_000_000)), "Variable genes",
            "Keep only this many highly variable genes. 0 keeps all.")
            .with_default(|values| if finds_programs(values) { "2000" } else { "" }),
        Spec::new("exclude-family", Preprocess, TextList, "Excluded gene families", "These families often fill the lists of top genes. They are recognized by their human or mouse symbols."),
        Spec::new("exclude", Preprocess, TextList, "Excluded genes", "Paste the names of genes to leave out, separated by commas or on separate lines."),
        Spec::new("recorded", Preprocess, Choice(&[("separately", "Separately"), ("together", "Together")]), "Treat as recorded",
            "Together pairs the trials across neurons, to preserve any shared noise. As a default, it does not imply a simultaneous recording.")
            .with_dependents(&["noise"]),
        Spec::new("smooth", Preprocess, Number(Range::new_real(0.0, 200.0)), "Smoothing (bins)",
            "The Gaussian's standard deviation. 0 for none."),
        Spec::new("window", Preprocess, Interval(Range::new_integer(0, 2_000_000)), "Window (bins)",
            "First and last bin, counted from 0, as 10,39.")
            .with_dependents(&["cut"]),
        Spec::new("min-trials", Preprocess, Number(Range::new_integer(0, 100_000)), "Minimum trials",
            "Exclude neurons with fewer trials than this in any condition."),
        Spec::new("min-level-trials", Method, Number(Range::new_integer(0, 100_000)), "Minimum trials per level",
            "Exclude levels with fewer trials or cells than this in each condition, and impute such combinations if that is much less noisy.")
            .with_engine_1_value("0"),
        Spec::new("hold.", Preprocess, Level, "Hold out", "Rows that match every one of these are excluded from all fitting."),
        Spec::new("from.", Fit, Level, "Predict from", "The rows that a prediction starts from."),
        Spec::new("cross-validate", Fit, Text, "Cross-validate", "A factor whose levels are held out in turn."),
        Spec::new("method", Fit, ValueKind::Method, "Method", "VAEs and PCA never see the labels. Demixed PCA uses them.")
            .with_default(|_| crate::methods::METHODS[0].key),
        Spec::new("preset", Method, Choice(&[("quick", "Quick"), ("paper", "Paper")]), "Preset",
            "Quick is a small network on principal components. Paper is the published one, on every gene.")
            .with_default(|_| "quick"),
        Spec::new("beta", Method, NumberList(Range::new_real(0.0, 10_000.0)), "β",
            "The weight of the KL term, which limits the latents' information. A list such as 1,4,16 trains one model each.")
            .with_default(get_default_beta),
        Spec::new("capacity", Method, NumberList(Range::new_real(0.0, 10_000.0)), "Capacity C",
            "The target KL, in nats, at the end of training.")
            .with_default(|values| select_preset_value(values, "0", "30")),
        Spec::new("gamma", Method, NumberList(Range::new_real(0.0, 100_000.0)), "γ", "The penalty on dependence between latents. In the additive VAE, on the number of genes in a program.")
            .with_default(get_default_gamma),
        Spec::new("seed", Fit, NumberList(Range::new_integer(0, u32::MAX)), "Seed",
            "Fixes every random draw. For a VAE, a list shows how much is chance.")
            .with_default(|_| "1"),
        Spec::new("latents", Method, Number(Range::new_integer(1, 64)), "Latents", "How many numbers describe a row.")
            .with_default(|values| if finds_programs(values) { "32" } else { "5" }),
        Spec::new("steps", Method, Number(Range::new_integer(1, 10_000_000)), "Steps", "How many batches to train on.")
            .with_default(|values| select_network_value(values, "1000", "3000", "5000")),
        Spec::new("ramp", Method, Number(Range::new_real(0.0, 1.0)), "Ramp", "The fraction of the steps over which capacity rises. In the additive VAE, β and γ do.")
            .with_default(|values| if is_additive(values) { "0.5" } else { "1" }),
        Spec::new("hidden", Method, Number(Range::new_integer(1, 4096)), "Hidden units", "The width of the hidden layers.")
            .with_default(|values| select_network_value(values, "64", "64", "800")),
        Spec::new("batch", Method, Number(Range::new_integer(2, 4096)), "Batch", "Rows in each step.")
            .with_default(|values| select_network_value(values, "128", "128", "32")),
        Spec::new("rate", Method, Number(Range::new_real(1e-8, 1000.0)), "Learning rate", "Adam's step size.")
            .with_default(get_default_learning_rate),
        Spec::new("pcs", Method, Number(Range::new_integer(0, 500)), "Principal components",
            "How many to train on. 0 trains on every feature.")
            .with_default(|values| select_network_value(values, "50", "50", "0")),
        Spec::new("restarts", Method, Number(Range::new_integer(1, 64)), "Restarts",
            "Trains this many models and compares them, which gives each program a stability.")
            .with_default(|values| if is_additive(values) { "1" } else { "" }),
        Spec::new("covariate", Method, TextList, "Covariates", "Label columns, such as batch or donor, that no latent should encode."),
        Spec::new("components", Method, Number(Range::new_integer(1, 100)), "Components", "How many to keep, over all groups.")
            .with_default(|_| "15"),
        Spec::new("group", Method, TextList, "Groups", "Terms to demix as one, as stimulus,stimulus:time."),
        Spec::new("cut", Method, NumberList(Range::new_integer(1, 2_000_000)), "Time splits",
            "Bins, counted from the window's start, that begin a period with components of its own."),
        Spec::new("sample", Method, Text, "Sample column", "The column of independent replicates. Its cells are averaged.")
            .with_engine_1_value(""),
        Spec::new("lambda", Method, AutoOrNumber(Range::new_real(0.0, 1e12)), "Regularization λ", "A number, or auto to cross-validate it.")
            .with_default(|_| "auto"),
        Spec::new("noise", Method, Choice(&[("none", "None"), ("diagonal", "Diagonal"), ("full", "Full")]), "Noise covariance",
            "Penalizes the decoders for trial-to-trial noise. Full needs neurons recorded together."),
        Spec::new("shuffles", Method, Number(Range::new_integer(0, 10_000)), "Shuffles",
            "Shuffled data sets in the significance test. 0 skips it.")
            .with_default(|_| "0"),
        Spec::new("splits", Method, Number(Range::new_integer(1, 10_000)), "Splits", "Test splits to average each accuracy over.")
            .with_default(|_| "100"),
        Spec::new("device", Fit, Choice(&[("auto", "Fastest"), ("webgpu", "WebGPU"), ("cpu", "CPU")]), "Device",
            "A CPU run gives the same bits in every browser.")
            .with_default(|_| "auto"),
        Spec::new("engine", Source, Number(Range::new_integer(0, u32::MAX)), "Engine", "The revision of the arithmetic that made the link."),
        Spec::new("expect", View, Text, "Expected result", "The sender's fingerprint and headline scores."),
        Spec::new("lesson", View, Text, "Lesson", "A lesson to open."),
        Spec::new("tab", View, Text, "View", "The open view: benchmark, or none for the run."),
        Spec::new("hide", View, TextList, "Hidden", "Controls and panels to hide."),
    ]
};

impl SettingSpec {
    pub fn find(key: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|setting| setting.matches_key(key))
    }
}
