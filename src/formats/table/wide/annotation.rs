//! Finds the numeric rows and columns that are not part of the matrix. They are mostly in blocks at its edges.

use std::ops::Range;

use itertools::{Itertools, chain};
use unbraid_api::import::Role;

use super::{
    evidence::{Candidate, Location, Reference, Verdict},
    name_form::{NameForm, NameProfile, sample_indices},
    parse::is_matrix_role,
    vector::VectorSampler,
};
use crate::table::names::is_read_counter_name;

/// This many consecutive vectors of the matrix end an edge.
const EDGE_GAP_LENGTH: usize = 3;
const MAX_EDGE_LENGTH: usize = 300;
/// On a longer axis, only the phrases among the features are examined between the edges.
const MAX_INTERIOR_CANDIDATE_COUNT: usize = 300;
const MAX_REFERENCE_COUNT: usize = 200;
/// Up to this many vectors at each end may be annotation with a usual name, and are no reference.
const MAX_TRIMMED_COUNT: usize = 8;
const MAX_AGGREGATE_COUNT: usize = 4;

/// What the vectors of an axis are.
#[derive(Clone, Copy, PartialEq)]
pub enum Entity {
    Gene,
    Neuron,
    Cell,
}

/// The rows or the columns of the matrix as it was parsed.
pub struct MatrixAxis {
    /// It is empty if the table has no names for this axis.
    pub names: Vec<String>,
    pub profile: NameProfile,
    /// The role of each vector. `None` is part of the matrix, unless [`Self::infer_roles`] finds otherwise.
    pub roles: Vec<Option<Role>>,
    /// The indices of the vectors that directly follow a row or a column of text labels.
    pub label_boundaries: Vec<usize>,
    /// The indices of the vectors that may or may not be part of the matrix.
    pub undecided_indices: Vec<usize>,
}

impl MatrixAxis {
    pub fn new(names: Vec<String>, length: usize, label_boundaries: Vec<usize>) -> Self {
        let profile = NameProfile::new(&names);
        Self { names, profile, roles: vec![None; length], label_boundaries, undecided_indices: vec![] }
    }

    pub fn get_name(&self, index: usize) -> &str {
        self.names.get(index).map_or("", String::as_str)
    }

    pub fn get_form(&self, index: usize) -> NameForm {
        self.names.get(index).map_or(NameForm::Usual, |name| self.profile.classify(name))
    }

    pub fn is_in_matrix(&self, index: usize) -> bool {
        self.roles[index].is_none_or(is_matrix_role)
    }

    pub fn list_matrix_indices(&self) -> Vec<usize> {
        (0..self.roles.len()).filter(|&index| self.is_in_matrix(index)).collect()
    }

    /// Returns up to `max_count` indices of vectors whose names show no sign of annotation.
    pub fn sample_usual_indices(&self, max_count: usize) -> Vec<usize> {
        let indices = sample_indices(self.roles.len(), max_count).into_iter();
        indices.filter(|&index| self.is_in_matrix(index) && self.get_form(index) <= NameForm::Usual).collect()
    }

    /// As [`Self::sample_usual_indices`], but without those at the ends, unless the names are a series.
    pub fn sample_typical_indices(&self, max_count: usize) -> Vec<usize> {
        let typical_indices = self.sample_usual_indices(2 * max_count);
        let is_trimmed = !self.profile.is_series();
        let margin = if is_trimmed { (typical_indices.len() / 4).min(MAX_TRIMMED_COUNT) } else { 0 };
        let inner_indices = &typical_indices[margin..typical_indices.len() - margin];
        sample_indices(inner_indices.len(), max_count).into_iter().map(|index| inner_indices[index]).collect()
    }

    /// Sets the role of each vector of `sampler` that is not an `entity`.
    pub fn infer_roles(&mut self, sampler: &VectorSampler, entity: Entity) {
        let reference_indices = self.sample_typical_indices(MAX_REFERENCE_COUNT).into_iter();
        let reference = Reference::new(&reference_indices.map(|index| sampler.read_vector(index)).collect_vec());
        let Some(reference) = reference.filter(|_| !sampler.positions.is_empty()) else { return };
        let judge = Judge { sampler, reference, entity };
        let (length, initial_roles) = (self.roles.len(), self.roles.clone());
        let leading_edge = self.scan_edge(&judge, 0..length);
        let trailing_edge = self.scan_edge(&judge, (0..length).rev());
        let interior = self.list_interior_candidates(leading_edge.len()..length - trailing_edge.len(), entity);
        interior.iter().for_each(|&index| self.apply_verdict(&judge, index, Location::Interior));
        let edges = [leading_edge, trailing_edge];
        if edges.iter().flatten().chain(&interior).any(|&index| self.get_form(index) != NameForm::Serial) {
            self.mark_aggregates(sampler, &edges, &interior, &initial_roles);
        }
        self.undecided_indices.retain(|&index| self.roles[index].is_none());
    }

    fn list_interior_candidates(&self, indices: Range<usize>, entity: Entity) -> Vec<usize> {
        let min_form = match (entity, indices.len() <= MAX_INTERIOR_CANDIDATE_COUNT) {
            (Entity::Cell, false) => return vec![],
            (Entity::Cell, true) => NameForm::Unusual,
            (_, false) => NameForm::Phrase,
            (_, true) => NameForm::Usual,
        };
        indices.filter(|&index| self.get_form(index) >= min_form).take(MAX_INTERIOR_CANDIDATE_COUNT).collect()
    }

    /// Judges the vectors at the start of `indices`, and returns those that it examined.
    fn scan_edge(&mut self, judge: &Judge, indices: impl Iterator<Item = usize>) -> Vec<usize> {
        let (mut edge, mut gap_length) = (Vec::new(), 0);
        for index in indices.take(MAX_EDGE_LENGTH) {
            self.apply_verdict(judge, index, Location::Edge);
            edge.push(index);
            gap_length =
                if self.is_in_matrix(index) && self.get_form(index) <= NameForm::Usual { gap_length + 1 } else { 0 };
            if gap_length == EDGE_GAP_LENGTH {
                break;
            }
        }
        // Without a gap, the scan has not shown on which side of a vector the matrix is.
        let block_length = edge.iter().position(|&index| self.get_form(index) == NameForm::Serial);
        let block_length = block_length.unwrap_or(if gap_length == EDGE_GAP_LENGTH { edge.len() } else { 0 });
        let block = &edge[..edge.len().min(block_length + 1)];
        let follows_label = |pair: &[usize; 2]| self.label_boundaries.contains(&pair[0].max(pair[1]));
        let annotation_offsets = chain(
            block.iter().positions(|&index| !self.is_in_matrix(index)),
            block.array_windows().positions(follows_label).map(|offset| offset + 1),
        );
        let outer_boundary = if edge.first() == Some(&0) { 0 } else { self.roles.len() };
        let enclosed_count = annotation_offsets.max().or(self.label_boundaries.contains(&outer_boundary).then_some(0));
        if let Some(enclosed_count) = enclosed_count {
            for (offset, &index) in block.iter().enumerate() {
                let is_enclosed = offset < enclosed_count;
                let location = if is_enclosed { Location::BehindAnnotation } else { Location::BesideAnnotation };
                self.apply_verdict(judge, index, location);
            }
        }
        edge
    }

    fn apply_verdict(&mut self, judge: &Judge, index: usize, location: Location) {
        let (name, form) = (self.get_name(index), self.get_form(index));
        if self.roles[index].is_some() || form == NameForm::Serial {
            return;
        }
        let Judge { sampler, reference, entity } = judge;
        let candidate = Candidate { name, form, values: sampler.read_vector(index), location };
        let is_counter = form > NameForm::Usual && is_read_counter_name(name);
        let is_numbering = (index == 0 || !name.is_empty()) && candidate.values.is_numbering(&sampler.positions);
        let verdict = match entity {
            _ if is_counter || is_numbering => Verdict::Annotation,
            _ if name.is_empty() => Verdict::Matrix,
            Entity::Cell => reference.judge_cell(&candidate, self.profile.lacks_number(name)),
            // Nothing is added to a series of neurons under a name without a number.
            Entity::Neuron if form > NameForm::Usual && !name.contains(char::is_numeric) => Verdict::Annotation,
            Entity::Neuron | Entity::Gene => reference.judge_feature(&candidate),
        };
        match verdict {
            Verdict::Annotation => self.roles[index] = Some(if is_counter { Role::Ignored } else { Role::Label }),
            Verdict::Undecided if !self.undecided_indices.contains(&index) => self.undecided_indices.push(index),
            _ => {}
        }
    }

    /// Ignores each vector in `edges` or `interior` that is the sum or the mean of the matrix, unless it has an initial
    /// role.
    fn mark_aggregates(
        &mut self,
        sampler: &VectorSampler,
        edges: &[Vec<usize>; 2],
        interior: &[usize],
        initial_roles: &[Option<Role>],
    ) {
        let matrix_mask = (0..self.roles.len()).map(|index| self.is_in_matrix(index)).collect_vec();
        let sums = sampler.sum_vectors(&matrix_mask);
        let count = matrix_mask.iter().filter(|&&is_in_matrix| is_in_matrix).count();
        // In a matrix of equal vectors, each is the mean.
        if sampler.read_vector(self.roles.len() / 2).is_aggregate(&sums, count) {
            return;
        }
        let is_candidate = |index: &usize| initial_roles[*index].is_none() && self.get_form(*index) != NameForm::Serial;
        let edges = edges.each_ref().map(|edge| edge.iter().copied().filter(is_candidate).collect_vec());
        let interior = interior.iter().copied().filter(is_candidate).collect_vec();
        // A sum covers the vectors inside it, but not a mean or a spike-in beyond it.
        let inner_sums = chain(edges.iter().map(Vec::as_slice), interior.chunks(1)).find_map(|edge| {
            let outer_indices = edge.iter().filter(|&&index| matrix_mask[index]).take(MAX_AGGREGATE_COUNT);
            let (mut sums, mut count) = (sums.clone(), count);
            outer_indices.map(|&index| sampler.read_vector(index)).find_map(|values| {
                sums.subtract_vector(&values);
                count -= 1;
                values.is_aggregate(&sums, count).then(|| (sums.clone(), count))
            })
        });
        let (sums, count) = inner_sums.unwrap_or((sums, count));
        for &index in edges.iter().flatten().chain(&interior) {
            if sampler.read_vector(index).is_aggregate(&sums, count) {
                self.roles[index] = Some(Role::Ignored);
            }
        }
    }
}

struct Judge<'a> {
    sampler: &'a VectorSampler<'a>,
    reference: Reference,
    entity: Entity,
}
