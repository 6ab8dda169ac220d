//! Decides whether one numeric row or column belongs to the matrix, by comparing it with typical ones.

use itertools::Itertools;

use super::{name_form::NameForm, vector::Vector};
use crate::table::names::{has_gene_annotation_word, is_coordinate_name, is_short_symbol};

/// With fewer typical vectors, the values alone remove nothing from the matrix.
const MIN_REFERENCE_COUNT: usize = 8;
/// With fewer values, only a word for metadata is evidence.
const MIN_PHRASE_VALUE_COUNT: usize = 3;
/// A vector is dense if at most this fraction of it is zero.
const MAX_DENSE_ZERO_FRACTION: f64 = 0.1;
/// A few typical vectors may have a property by chance.
const MAX_CHANCE_FRACTION: f64 = 0.05;
/// Annotation with usual names may be this fraction of the typical vectors.
const MAX_ANNOTATION_FRACTION: f64 = 0.15;
/// Logarithms and z-scores have no greater magnitude.
const MAX_TRANSFORMED_VALUE: f64 = 30.0;
/// No cell has this many times the mean of the largest typical one, without the cells' profile.
const OUTLIER_RATIO: f64 = 8.0;
/// The ratio for a usual name, if the cells have no common profile.
const EXTREME_OUTLIER_RATIO: f64 = 100.0;
const MIN_PROFILE_CORRELATION: f64 = 0.5;
/// With fewer features, a cell of another type may lack the profile of the others.
const MIN_PROFILE_LENGTH: usize = 30;
const MIN_DEEP_SAMPLE_CORRELATION: f64 = 0.8;
/// A design has at most this many levels for a name that could be a gene symbol to be questioned.
const MAX_QUESTIONED_LEVEL_COUNT: usize = 5;
/// A longer word above a balanced binary vector is a label, as `Treated` is and `Xist` is not.
const MAX_FLAG_SYMBOL_LENGTH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Matrix,
    Annotation,
    Undecided,
}

impl Verdict {
    fn new(is_annotation: bool, is_suspect: bool) -> Self {
        match (is_annotation, is_suspect) {
            (true, _) => Self::Annotation,
            (false, true) => Self::Undecided,
            (false, false) => Self::Matrix,
        }
    }
}

/// A row or a column in question.
pub struct Candidate<'a> {
    pub name: &'a str,
    pub form: NameForm,
    pub values: Vector,
    pub location: Location,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Location {
    Interior,
    Edge,
    /// At an edge that has annotation too.
    BesideAnnotation,
    /// Annotation separates it from the matrix.
    BehindAnnotation,
}

/// The properties of the vectors that are certainly part of the matrix.
pub struct Reference {
    vector_count: usize,
    has_negative_values: bool,
    has_fractions: bool,
    /// Whether nearly every vector that is not zero has fractions.
    is_fractional: bool,
    has_design_levels: bool,
    is_sparse: bool,
    /// Whether most vectors have a zero.
    has_zeros: bool,
    /// The greatest mean magnitude of a vector.
    max_mean: f64,
    /// The median of the vectors' mean magnitudes.
    median_mean: f64,
    /// The maximum of most vectors, if the values have few levels by their nature, as genotypes do.
    common_maximum: Option<f64>,
    /// The mean of the logarithms.
    profile: Vector,
    /// The median correlation with `profile`.
    profile_correlation: f64,
}

impl Reference {
    /// Returns `None` if `vectors` is empty.
    pub fn new(vectors: &[Vector]) -> Option<Self> {
        let count_vectors = |predicate: fn(&Vector) -> bool| vectors.iter().filter(|vector| predicate(vector)).count();
        // A candidate may itself be among `vectors`.
        let min_chance_count = f64::from(vectors.len() >= MIN_REFERENCE_COUNT);
        let max_chance_count = (MAX_CHANCE_FRACTION * vectors.len() as f64).max(min_chance_count);
        let is_rare = |predicate| count_vectors(predicate) as f64 <= max_chance_count;
        let logarithms = vectors.iter().map(Vector::to_logarithms).collect_vec();
        let average_position = |index| Vector(logarithms.iter().map(|vector| vector.0[index]).collect()).compute_mean();
        let profile = Vector((0..vectors.first()?.0.len()).map(average_position).collect());
        let mut correlations =
            logarithms.iter().map(|vector| vector.compute_correlation(&profile)).sorted_by(f64::total_cmp);
        // The matrix has a property if part of a vector has it, or if more vectors have it throughout than annotation
        // accounts for.
        let has_property = |is_present: fn(f64) -> bool, is_dominant: fn(&Vector) -> bool| {
            let count = vectors.iter().filter(|vector| vector.compute_fraction(is_present) > 0.0).count();
            count > count_vectors(is_dominant) || count as f64 > MAX_ANNOTATION_FRACTION * vectors.len() as f64
        };
        let has_fractions = has_property(is_fraction, is_continuous);
        let means = vectors.iter().map(Vector::compute_mean_magnitude).sorted_by(f64::total_cmp).collect_vec();
        let maxima = Vector(vectors.iter().map(Vector::compute_maximum).collect()).count_levels();
        // In sparse counts, the most frequent maximum is 0 or 1.
        let is_common =
            |&&(count, maximum): &&(usize, f64)| 2 * count > vectors.len() && (maximum > 1.0 || count == vectors.len());
        let common_maximum = maxima.iter().find(is_common).map(|&(_, maximum)| maximum);
        Some(Self {
            common_maximum,
            vector_count: vectors.len(),
            has_negative_values: has_property(|value| value < 0.0, |vector| is_signed(vector) && is_continuous(vector)),
            has_fractions,
            is_fractional: has_fractions && is_rare(has_only_integers),
            has_design_levels: !is_rare(Vector::has_design_levels),
            is_sparse: count_vectors(is_dense) == 0,
            has_zeros: 2 * count_vectors(|vector| vector.compute_zero_fraction() > 0.0) > vectors.len(),
            max_mean: *means.last()?,
            median_mean: means[means.len() / 2],
            profile_correlation: correlations.nth(vectors.len() / 2)?,
            profile,
        })
    }

    /// Returns whether `values` have a sign or a type that the matrix lacks.
    fn has_other_type(&self, values: &Vector) -> bool {
        !self.has_negative_values && is_signed(values) || !self.has_fractions && is_continuous(values)
    }

    /// Returns whether `values` are dense, and far larger than those of any typical vector.
    fn is_outlier(&self, values: &Vector, min_ratio: f64) -> bool {
        is_dense(values) && values.compute_mean_magnitude() > min_ratio * self.max_mean
    }

    /// Returns whether `values` exceed the range of logarithms and z-scores, although the matrix has that range.
    fn is_out_of_range(&self, values: &Vector) -> bool {
        let mean = values.compute_mean_magnitude();
        self.is_fractional
            && is_dense(values)
            && mean > MAX_TRANSFORMED_VALUE
            && mean > EXTREME_OUTLIER_RATIO * self.median_mean
            && OUTLIER_RATIO * self.median_mean < MAX_TRANSFORMED_VALUE
    }

    /// Returns whether `values` are integers although the matrix is normalized.
    fn is_integer_coded(&self, values: &Vector) -> bool {
        self.is_fractional && has_only_integers(values)
    }

    /// Judges `candidate` as one of the genes or neurons.
    pub fn judge_feature(&self, candidate: &Candidate) -> Verdict {
        let &Candidate { name, form, ref values, .. } = candidate;
        if form <= NameForm::Usual && self.vector_count < MIN_REFERENCE_COUNT {
            Verdict::Matrix
        } else if self.has_other_type(values) || self.is_coordinate(name, values) {
            Verdict::Annotation
        } else if form == NameForm::Annotation || form == NameForm::Phrase && values.0.len() >= MIN_PHRASE_VALUE_COUNT {
            self.judge_phrase(candidate)
        } else {
            self.judge_symbol(candidate)
        }
    }

    /// `PC1` and `PCA3` could be genes, which are not negative. Positions in an image are large integers.
    fn is_coordinate(&self, name: &str, values: &Vector) -> bool {
        let may_be_gene =
            name.len() > 1 && is_short_symbol(name) && values.compute_fraction(|value| value < 0.0) == 0.0;
        is_coordinate_name(name) && !may_be_gene && (is_continuous(values) || self.is_outlier(values, OUTLIER_RATIO))
    }

    /// A name that no gene has needs little support from the values.
    fn judge_phrase(&self, &Candidate { name, form, ref values, location }: &Candidate) -> Verdict {
        let zero_fraction = values.compute_zero_fraction();
        let is_sparse = zero_fraction > 0.5;
        let has_own_scale = self.common_maximum != Some(values.compute_maximum());
        let is_label = has_own_scale && zero_fraction < 1.0 && values.is_categorical() || self.is_integer_coded(values);
        let is_numbered = has_own_scale && !is_sparse && values.has_consecutive_levels();
        let is_large = has_own_scale && is_dense(values) && values.compute_mean() > self.max_mean;
        // The name of a protein or a metabolite may have several words too, but is usually capitalized.
        let is_compound = name.contains(['_', '.', '('])
            || name.contains(' ') && !name.starts_with(char::is_uppercase)
            || name.contains(char::is_uppercase) && name.starts_with('n');
        let is_score = self.has_zeros && zero_fraction == 0.0 && is_continuous(values);
        let is_annotation = match (form, location) {
            (NameForm::Annotation, Location::Interior) => is_label || !is_sparse,
            (NameForm::Annotation, _) | (_, Location::BehindAnnotation) => true,
            _ if is_score && (is_compound || location != Location::Interior) => true,
            (_, Location::Interior) => {
                self.has_other_levels(values)
                    || self.is_integer_coded(values) && !is_sparse
                    || self.is_outlier(values, OUTLIER_RATIO)
                    || is_label && values.is_balanced()
                    || is_numbered && is_compound
            }
            (_, Location::BesideAnnotation) => is_label || is_large || is_numbered || is_compound && !is_sparse,
            (_, Location::Edge) => is_label || is_large || is_numbered && is_compound,
        };
        Verdict::new(is_annotation, location != Location::Interior && (is_numbered || is_compound && !is_sparse))
    }

    /// A name that a gene could have needs values that no gene has.
    fn judge_symbol(&self, &Candidate { name, form, ref values, location }: &Candidate) -> Verdict {
        // Symbols have digits or capitals after their first letter, unless they are short.
        let is_word = name.len() > 2 && (name.chars().skip(1).all(char::is_lowercase) || name.contains('_'));
        let (is_unusual, is_at_edge) = (form == NameForm::Unusual, location != Location::Interior);
        let is_integer_coded = self.is_integer_coded(values);
        if self.has_other_levels(values) {
            // Two levels may be a marker gene in a simulation without noise.
            let level_count = values.count_levels().len();
            let has_few_levels = level_count <= MAX_QUESTIONED_LEVEL_COUNT;
            let is_dose = has_few_levels && level_count > 2 && values.has_gaps();
            let is_annotation = is_word && (is_unusual || is_at_edge)
                || is_integer_coded
                || is_dose
                || location == Location::BehindAnnotation;
            return Verdict::new(is_annotation, has_few_levels && is_at_edge);
        }
        let is_long_word = is_word && is_unusual && name.len() > MAX_FLAG_SYMBOL_LENGTH && !name.contains('_');
        let is_flag = values.is_categorical() && values.is_balanced();
        let is_counter = self.is_outlier(values, OUTLIER_RATIO);
        let is_out_of_range = self.is_out_of_range(values);
        let is_annotation = is_long_word && (is_flag || is_counter)
            || is_unusual && is_at_edge && name.starts_with(char::is_lowercase) && values.has_uniform_codes()
            || is_integer_coded
                && values.compute_zero_fraction() <= 0.5
                && (is_word && is_at_edge || is_out_of_range || self.has_negative_values)
            || is_out_of_range && (is_unusual || self.has_negative_values);
        Verdict::new(is_annotation, is_out_of_range)
    }

    /// Returns whether `values` are the levels of a design, unlike those of the matrix.
    fn has_other_levels(&self, values: &Vector) -> bool {
        !self.has_design_levels && values.has_design_levels()
    }

    /// Judges `candidate` as one of the cells or trials. `lacks_number` is whether only the others are numbered.
    pub fn judge_cell(&self, candidate: &Candidate, lacks_number: bool) -> Verdict {
        let &Candidate { name, form, ref values, location } = candidate;
        let is_foreign = form > NameForm::Usual || lacks_number;
        let correlation = values.to_logarithms().compute_correlation(&self.profile);
        let has_profile = self.profile_correlation >= MIN_PROFILE_CORRELATION && values.0.len() > MIN_REFERENCE_COUNT;
        let lacks_profile = has_profile && is_dense(values) && correlation < 0.5 * self.profile_correlation;
        let outlier_ratio = if is_foreign || has_profile { OUTLIER_RATIO } else { EXTREME_OUTLIER_RATIO };
        let is_outlier = self.is_outlier(values, outlier_ratio);
        // A cell of a rare type lacks the profile too, but is numbered like the others.
        let is_unrelated = lacks_number && lacks_profile && values.0.len() >= MIN_PROFILE_LENGTH;
        let is_flag = lacks_number && form >= NameForm::Phrase && values.is_flag();
        let is_decisive = is_foreign || self.vector_count > 2 && values.0.len() >= MIN_REFERENCE_COUNT;
        // A deeper sample follows the profile more closely than a typical cell does.
        let min_correlation = if is_foreign { MIN_DEEP_SAMPLE_CORRELATION } else { MIN_PROFILE_CORRELATION };
        let has_other_values = self.has_other_type(values)
            || is_outlier && !(has_profile && correlation >= min_correlation)
            || is_foreign && (lacks_profile && self.is_sparse || self.is_integer_coded(values))
            || is_unrelated
            || is_flag && location >= Location::BesideAnnotation
            || form >= NameForm::Phrase && self.has_other_levels(values);
        // A sample may be named `GC_rep1` or `total_RNA`. The latter has the profile of the other samples.
        let is_cell_like = name.contains(char::is_numeric)
            || name.contains('_') && name.contains(char::is_uppercase) && correlation > MIN_PROFILE_CORRELATION;
        let is_annotation = is_decisive && has_other_values
            || is_foreign && has_gene_annotation_word(name) && !is_cell_like
            || form >= NameForm::Phrase && location == Location::BehindAnnotation;
        Verdict::new(
            is_annotation,
            form >= NameForm::Phrase && (lacks_profile || is_flag) && location != Location::Interior,
        )
    }
}

fn is_continuous(values: &Vector) -> bool {
    is_dense(values) && values.compute_fraction(is_fraction) > 0.5
}

fn is_signed(values: &Vector) -> bool {
    values.compute_fraction(|value| value < 0.0) > MAX_CHANCE_FRACTION
}

fn is_fraction(value: f64) -> bool {
    value.fract() != 0.0
}

fn is_dense(values: &Vector) -> bool {
    values.compute_zero_fraction() <= MAX_DENSE_ZERO_FRACTION
}

/// A single count becomes 1 in a logarithm to base 2, so a sparse vector of zeros and ones is no evidence.
fn has_only_integers(values: &Vector) -> bool {
    values.compute_fraction(is_fraction) == 0.0
        && (values.compute_fraction(|value| value > 1.0) > 0.0 || values.compute_zero_fraction() <= 0.5)
}
