//! The two hashes that identify a dataset in links and in the browser's store.

use itertools::Itertools;
use sha2::{Digest, Sha256};
use unbraid_core::text::format_hex;
use unbraid_math::csr_matrix::CsrMatrix;

use crate::{column::Column, dataset::Dataset};

/// Prefixes each field with its length, so that no two sequences of fields have the same bytes.
#[derive(Default)]
struct FieldHasher(Sha256);

impl FieldHasher {
    fn add_bytes(&mut self, bytes: &[u8]) {
        self.0.update((bytes.len() as u32).to_le_bytes());
        self.0.update(bytes);
    }

    fn add_integers(&mut self, integers: impl IntoIterator<Item = usize>) {
        self.add_bytes(&integers.into_iter().flat_map(|integer| (integer as u32).to_le_bytes()).collect_vec());
    }

    fn add_strings(&mut self, strings: &[String]) {
        self.add_integers([strings.len()]);
        strings.iter().for_each(|string| self.add_bytes(string.as_bytes()));
    }

    /// The bits of NaN depend on the platform, so it is added as a stored 0. No other 0 is stored.
    fn add_rows(&mut self, matrix: &CsrMatrix) {
        for row in 0..matrix.row_count() {
            self.add_bytes(bytemuck::cast_slice(matrix.get_column_indices(row)));
            let values = matrix.get_row_values(row);
            if matrix.count_missing_values(row) == 0 {
                self.add_bytes(bytemuck::cast_slice(values));
            } else {
                let values = values.iter().map(|&value| if value.is_nan() { 0.0 } else { value }).collect_vec();
                self.add_bytes(bytemuck::cast_slice(&values));
            }
        }
    }

    fn add_column(&mut self, name: &str, column: &Column) {
        self.add_bytes(name.as_bytes());
        if let Column::Numbers(numbers) = column {
            let numbers = numbers.iter().map(|&number| if number.is_nan() { f64::NAN } else { number });
            self.add_bytes(bytemuck::cast_slice(&numbers.collect_vec()));
        } else {
            self.add_strings(&column.to_strings());
        }
    }

    fn finish(self) -> String {
        format_hex(&self.0.finalize())
    }
}

impl Dataset {
    /// Returns the link's `sha`: the SHA-256 of the values and the labels, before unobserved values are removed. It does
    /// not depend on the file format. Released links contain it, so the hashed bytes must not change.
    pub fn compute_sha(&self) -> String {
        self.unmasked_sha.clone().unwrap_or_else(|| self.hash_values_and_labels())
    }

    /// Returns [`Self::compute_sha`] and the link's `hash`, with one pass over `matrix`. The hash is the SHA-256 of all
    /// content. It excludes what is not content: the title, the notes, the read options and the default factors.
    pub fn compute_sha_and_hash(&self) -> [String; 2] {
        let (mut hasher, value_hash) = (FieldHasher::default(), self.hash_values_and_labels());
        hasher.add_bytes(value_hash.as_bytes());
        hasher.add_strings(&self.row_names);
        hasher.add_strings(&self.feature_names);
        self.columns.iter().sorted_by_key(|column| &column.name).for_each(|column| hasher.add_strings(&column.levels));
        // A column that a factor reproduces adds nothing, so that the hash does not depend on its stored type.
        let has_exact_factor =
            |name: &String| self.columns.iter().any(|factor| factor.name == *name && !factor.is_binned());
        let row_columns = self.source.row_columns.iter().filter(|(name, _)| !has_exact_factor(name)).collect_vec();
        for columns in [row_columns, self.source.feature_columns.iter().collect()] {
            hasher.add_integers([columns.len()]);
            columns
                .into_iter()
                .sorted_by_key(|(name, _)| name)
                .for_each(|(name, column)| hasher.add_column(name, column));
        }
        if let Some(image_shape) = self.image_shape {
            hasher.add_bytes(b"image");
            hasher.add_integers(image_shape);
        }
        if let Some(embedding) = &self.embedding {
            hasher.add_bytes(b"embedding");
            let coordinates = embedding.iter().map(|&value| if value.is_nan() { f32::NAN } else { value });
            hasher.add_bytes(bytemuck::cast_slice(&coordinates.collect_vec()));
        }
        for layer in self.splicing_layers.iter().flatten() {
            hasher.add_bytes(b"layer");
            hasher.add_rows(layer);
        }
        if let Some(recording) = &self.recording {
            hasher.add_bytes(b"recording");
            hasher.add_bytes(bytemuck::cast_slice(&recording.bin_times));
            hasher.add_bytes(&recording.trial_mask.iter().map(|&is_recorded| u8::from(is_recorded)).collect_vec());
            hasher.add_integers([usize::from(recording.is_simultaneous)]);
            hasher.add_integers(recording.observed_bins.iter().map(|bins| bins.start));
        }
        [self.unmasked_sha.clone().unwrap_or(value_hash), hasher.finish()]
    }

    fn hash_values_and_labels(&self) -> String {
        let mut hasher = FieldHasher::default();
        hasher.add_integers([self.matrix.column_count()]);
        hasher.add_rows(&self.matrix);
        for column in self.columns.iter().sorted_by_key(|column| &column.name) {
            hasher.add_bytes(column.name.as_bytes());
            for row in 0..column.row_count() {
                hasher.add_bytes(column.get_label(row).unwrap_or_default().as_bytes());
            }
        }
        hasher.finish()
    }
}
