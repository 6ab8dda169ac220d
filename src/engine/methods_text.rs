//! The parts of the methods paragraph that are common to all methods: software, evaluation and bibliography.

use itertools::Itertools;
use unbraid_analysis::predict::{PredictionTask, describe_prediction};
use unbraid_api::{ENGINE_VERSION, link::Link, report::Scores};
use unbraid_core::{NamedMap, text::format_series};

use crate::{
    evaluate::EvaluatedModel,
    stages::{preprocess::PreprocessStage, smoothed_nmf},
};

/// Each in-text citation with its bibliography entry.
#[rustfmt::skip]
const BIBLIOGRAPHY: &[(&str, &str)] = &[
    ("Anders and Huber 2010", "Anders and Huber (2010). Differential expression analysis for sequence count data. Genome Biology."),
    ("Ang and Gillis 2019", "Ang and Gillis (2019). Accelerating nonnegative matrix factorization algorithms using extrapolation. Neural Computation."),
    ("Benjamini and Hochberg 1995", "Benjamini and Hochberg (1995). Controlling the false discovery rate: a practical and powerful approach to multiple testing. JRSS B."),
    ("Boutsidis and Gallopoulos 2008", "Boutsidis and Gallopoulos (2008). SVD based initialization: a head start for nonnegative matrix factorization. Pattern Recognition."),
    ("Breiman 1996", "Breiman (1996). Stacked regressions. Machine Learning."),
    ("Brendel et al. 2011", "Brendel, Romo and Machens (2011). Demixed principal component analysis. NeurIPS."),
    ("Burgess et al. 2018", "Burgess et al. (2018). Understanding disentangling in β-VAE. arXiv:1804.03599."),
    ("Chen et al. 2018", "Chen, Li, Grosse and Duvenaud (2018). Isolating sources of disentanglement in variational autoencoders. NeurIPS."),
    ("Cichocki and Phan 2009", "Cichocki and Phan (2009). Fast local algorithms for large scale nonnegative matrix and tensor factorizations. IEICE Transactions on Fundamentals."),
    ("Eastwood and Williams 2018", "Eastwood and Williams (2018). A framework for the quantitative evaluation of disentangled representations. ICLR."),
    ("Halko et al. 2011", "Halko, Martinsson and Tropp (2011). Finding structure with randomness. SIAM Review."),
    ("Higgins et al. 2017", "Higgins et al. (2017). β-VAE: learning basic visual concepts with a constrained variational framework. ICLR."),
    ("Josse and Husson 2012", "Josse and Husson (2012). Handling missing values in exploratory multivariate data analysis methods. Journal de la Société Française de Statistique."),
    ("Kobak et al. 2016", "Kobak et al. (2016). Demixed principal component analysis of neural population data. eLife."),
    ("Lotfollahi et al. 2020", "Lotfollahi, Dony, Agarwala and Theis (2020). Out-of-distribution prediction with disentangled representations for single-cell RNA sequencing data. ICML workshop on computational biology."),
    ("Moinfar and Theis 2024", "Moinfar and Theis (2024). Unsupervised deep disentangled representation of single-cell omics. bioRxiv."),
    ("Pfister et al. 2016", "Pfister, Bühlmann, Schölkopf and Peters (2016). Kernel-based tests for joint independence. arXiv:1603.00285."),
    ("Satija et al. 2015", "Satija, Farrell, Gennert, Schier and Regev (2015). Spatial reconstruction of single-cell gene expression data. Nature Biotechnology."),
    ("Smyth 2004", "Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression in microarray experiments. Statistical Applications in Genetics and Molecular Biology."),
    ("Székely and Rizzo 2013", "Székely and Rizzo (2013). Energy statistics: a class of statistics based on distances. Journal of Statistical Planning and Inference."),
    ("Tipping and Bishop 1999", "Tipping and Bishop (1999). Probabilistic principal component analysis. JRSS B."),
    ("Westfall and Young 1993", "Westfall and Young (1993). Resampling-based multiple testing: examples and methods for p-value adjustment. Wiley."),
    ("Zou and Hastie 2005", "Zou and Hastie (2005). Regularization and variable selection via the elastic net. JRSS B."),
];

/// Returns `paragraph`, a blank line, and the entries that it cites.
pub fn append_bibliography(paragraph: &str) -> String {
    let mut entries = BIBLIOGRAPHY.iter().filter(|(citation, _)| paragraph.contains(citation)).map(|(_, entry)| entry);
    format!("{paragraph}\n\n{}", entries.join("\n")).trim_end().into()
}

/// `link` is the link of the result. Its `engine` differs from `ENGINE_VERSION` only in a restored run.
pub fn describe_software(link: &str) -> Vec<String> {
    let (version, link) = (env!("CARGO_PKG_VERSION"), Link::parse(link));
    let mut sentences = vec![format!("Data were analyzed with Unbraid {version} (engine {ENGINE_VERSION}).")];
    if let Some(engine) = link.get("engine").filter(|engine| *engine != ENGINE_VERSION.to_string()) {
        sentences.push(format!(
            "The run was saved by engine {engine}: the results of any training, cross-validation and significance test \
             were restored, and the other steps were recomputed."
        ));
    }
    sentences
}

/// Describes the scores and the predictions of `models`, which must not be empty.
pub fn describe_evaluation(
    PreprocessStage { data, evaluator, .. }: &PreprocessStage,
    task: Option<&PredictionTask>,
    models: &[EvaluatedModel],
    references: &NamedMap<Scores>,
) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some(score_sentence) = evaluator.describe_scores(&models[0].scores, data.dataset.get_axis_nouns()[0]) {
        sentences.push(score_sentence);
        sentences.extend(data.describe_derived_factors());
        let nmf_name = smoothed_nmf::describe_reference();
        let reference_names = references.keys().map(|key| match key.as_str() {
            "pca" => "PCA",
            "dpca" => "demixed PCA (Kobak et al. 2016)",
            "nmf" => &nmf_name,
            "untrained" => "an untrained network",
            "shuffled" => "shuffled latents",
            key => key,
        });
        sentences.push(format!("Baseline scores were computed for {}.", format_series(reference_names)));
    }
    if let Some(task) = task {
        let model_predictions = models.iter().filter_map(|model| model.predictions.as_ref()).collect_vec();
        sentences.extend(describe_prediction(task, data, &model_predictions));
    }
    sentences
}
