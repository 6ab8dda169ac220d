//! R's serialization format, with files from a writer in this module.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use itertools::Itertools;
use ndarray::Array2;
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use unbraid_core::{Error, Result};
use unbraid_data::Dataset;
use unbraid_formats::File;

use crate::helpers::*;

#[derive(Clone, Debug)]
enum Object {
    Null,
    Symbol(String),
    Integers(Vec<i32>),
    Doubles(Vec<f64>),
    Strings(Vec<Option<String>>),
    Raw(Vec<u8>),
    List(Vec<Object>),
    Pairlist(Vec<(String, Object)>),
    Environment(Vec<(String, Object)>),
    S4,
    WithAttributes(Box<Object>, Vec<(String, Object)>),
    /// Words that are written unchanged.
    Words(Vec<u32>),
}

impl Object {
    fn with_attributes<const N: usize>(self, attributes: [(&str, Object); N]) -> Self {
        Self::WithAttributes(Box::new(self), attributes.map(|(name, value)| (name.into(), value)).to_vec())
    }
}

fn make_strings(strings: impl IntoIterator<Item = impl ToString>) -> Object {
    Object::Strings(strings.into_iter().map(|string| Some(string.to_string())).collect())
}

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    /// `None` stands for an environment.
    references: Vec<Option<String>>,
}

impl Writer {
    fn write_words(&mut self, words: &[u32]) {
        self.bytes.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    }

    fn write_string(&mut self, string: Option<&str>) {
        self.write_words(&[9, string.map_or(u32::MAX, |string| string.len() as u32)]);
        self.bytes.extend(string.unwrap_or_default().bytes());
    }

    fn write_symbol(&mut self, name: &str) {
        if let Some(index) = self.references.iter().position(|reference| reference.as_deref() == Some(name)) {
            return self.write_words(&[(index as u32 + 1) << 8 | 255]);
        }
        self.references.push(Some(name.into()));
        self.write_words(&[1]);
        self.write_string(Some(name));
    }

    fn write_pairs(&mut self, pairs: &[(String, Object)]) {
        for (tag, value) in pairs {
            self.write_words(&[2 | 1 << 10]);
            self.write_symbol(tag);
            self.write_object(value, 0);
        }
        self.write_words(&[254]);
    }

    fn write_object(&mut self, object: &Object, flags: u32) {
        match object {
            Object::Null => self.write_words(&[254]),
            Object::Symbol(name) => self.write_symbol(name),
            Object::Integers(values) => {
                self.write_words(&[13 | flags, values.len() as u32]);
                self.bytes.extend(values.iter().flat_map(|value| value.to_be_bytes()));
            }
            Object::Doubles(values) => {
                // The length has the form of a long vector's.
                self.write_words(&[14 | flags, u32::MAX, 0, values.len() as u32]);
                self.bytes.extend(values.iter().flat_map(|value| value.to_be_bytes()));
            }
            Object::Strings(strings) => {
                self.write_words(&[16 | flags, strings.len() as u32]);
                strings.iter().for_each(|string| self.write_string(string.as_deref()));
            }
            Object::Raw(bytes) => {
                self.write_words(&[24, bytes.len() as u32]);
                self.bytes.extend(bytes);
            }
            Object::List(elements) => {
                self.write_words(&[19 | flags, elements.len() as u32]);
                elements.iter().for_each(|element| self.write_object(element, 0));
            }
            Object::Pairlist(pairs) => self.write_pairs(pairs),
            Object::Environment(bindings) => {
                self.references.push(None);
                self.write_words(&[4, 0, 253]);
                self.write_pairs(bindings);
                self.write_words(&[254, 254]);
            }
            Object::S4 => self.write_words(&[25 | flags]),
            Object::WithAttributes(object, attributes) => {
                self.write_object(object, 1 << 9);
                self.write_pairs(attributes);
            }
            Object::Words(words) => self.write_words(words),
        }
    }
}

pub fn compress_bytes(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn try_read_object(object: &Object, is_compressed: bool) -> Result<Dataset> {
    let mut writer = Writer { bytes: b"X\n".to_vec(), ..Writer::default() };
    writer.write_words(&[2, 0x040201, 0x020300]);
    writer.write_object(object, 0);
    let bytes = if is_compressed { compress_bytes(&writer.bytes) } else { writer.bytes };
    try_read_files("", &[File::new("object.rds", bytes)])
}

fn make_dgc_matrix(shape: [i32; 2], indices: Vec<i32>, offsets: Vec<i32>, values: Vec<f64>) -> Object {
    Object::S4.with_attributes([
        ("i", Object::Integers(indices)),
        ("p", Object::Integers(offsets)),
        ("Dim", Object::Integers(shape.to_vec())),
        ("x", Object::Doubles(values)),
        ("class", make_strings(["dgCMatrix"])),
    ])
}

/// Returns the cells × genes `values` as a genes × cells matrix.
fn make_matrix(values: &Array2<f32>, is_sparse: bool) -> Object {
    let shape = [values.ncols() as i32, values.nrows() as i32];
    if !is_sparse {
        let object = Object::Doubles(values.iter().map(|&value| value.into()).collect());
        return object.with_attributes([("dim", Object::Integers(shape.to_vec()))]);
    }
    let entries = values.indexed_iter().filter(|&(_, &value)| value != 0.0).collect_vec();
    let offsets = (0..=values.nrows()).map(|bound| entries.partition_point(|&((cell, _), _)| cell < bound) as i32);
    let (indices, values) = entries.iter().map(|&((_, gene), &value)| (gene as i32, f64::from(value))).unzip();
    make_dgc_matrix(shape, indices, offsets.collect(), values)
}

fn make_experiment(metadata: Object, assay: Object, labels: &[Option<String>]) -> Object {
    let make_list = |name, element| Object::List(vec![element]).with_attributes([("names", make_strings([name]))]);
    let cell_data = Object::S4.with_attributes([
        ("nrows", Object::Integers(vec![labels.len() as i32])),
        ("listData", make_list("label", Object::Strings(labels.to_vec()))),
    ]);
    let assay_list = Object::S4.with_attributes([("listData", make_list("counts", assay))]);
    let assays = Object::S4.with_attributes([("data", assay_list)]);
    Object::S4.with_attributes([("metadata", metadata), ("assays", assays), ("colData", cell_data)])
}

/// The symbols include the names of slots, which later occurrences then refer to.
fn generate_object() -> impl Strategy<Value = Object> {
    const SYMBOL_PATTERN: &str = "x|i|dim|names|data|[a-c]";
    let leaf = prop_oneof![
        Just(Object::Null),
        SYMBOL_PATTERN.prop_map(Object::Symbol),
        vec(any::<i32>(), 0..8).prop_map(Object::Integers),
        vec(any::<f64>(), 0..8).prop_map(Object::Doubles),
        vec(option::of(".{0,4}"), 0..4).prop_map(Object::Strings),
        vec(any::<u8>(), 0..7).prop_map(Object::Raw),
    ];
    leaf.prop_recursive(4, 24, 4, |object| {
        let pairs = vec((SYMBOL_PATTERN, object.clone()), 0..4);
        prop_oneof![
            vec(object, 0..4).prop_map(Object::List),
            pairs.clone().prop_map(Object::Pairlist),
            pairs.clone().prop_map(Object::Environment),
            pairs.prop_map(|pairs| Object::WithAttributes(Box::new(Object::S4), pairs)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn experiment_round_trips(
        rows in vec((vec(0_u8..4, 5), option::of("[aé日 ]{0,2}[bc]")), 1..10),
        // With the last two, the values do not fit 16 bits, so a sparse matrix is read in a second pass.
        scale in prop_oneof![Just(1.0), Just(0.25), Just(30_000.0)],
        metadata in generate_object(),
        is_sparse: bool,
        is_compressed: bool,
    ) {
        let values = Array2::from_shape_fn([rows.len(), 5], |(cell, gene)| f32::from(rows[cell].0[gene]) * scale);
        let labels = rows.into_iter().map(|(_, label)| label).collect_vec();
        let experiment = make_experiment(metadata, make_matrix(&values, is_sparse), &labels);
        let dataset = try_read_object(&experiment, is_compressed).unwrap();
        prop_assert_eq!(to_dense(&dataset.matrix), values);
        let expected_labels = labels.into_iter().map(Option::unwrap_or_default).collect_vec();
        prop_assert_eq!(dataset.source.row_columns[0].1.to_strings(), expected_labels);
    }
}

#[test]
fn large_value_after_first_block_is_read_in_second_pass() {
    let mut values = Array2::from_shape_fn([100, 120], |(cell, gene)| ((cell + gene) % 9) as f32);
    values[[99, 119]] = 70_000.0;
    assert_eq!(to_dense(&try_read_object(&make_matrix(&values, true), true).unwrap().matrix), values);
}

#[test]
fn gene_indices_beyond_16_bits_are_read_in_second_pass() {
    let (genes, values) = (vec![0, 5, 66_000, 2, 65_536, 66_001], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let dataset = try_read_object(&make_dgc_matrix([66_002, 2], genes, vec![0, 3, 6], values), true).unwrap();
    assert_eq!(dataset.matrix.iter_row(1).collect_vec(), [(2, 4.0), (65_536, 5.0), (66_001, 6.0)]);
}

#[test]
fn inconsistent_sparse_matrix_is_rejected() {
    for (indices, offsets) in
        [([0, 3], vec![0, 1, 2]), ([0, -1], vec![0, 1, 2]), ([0, 1], vec![0, 3, 2]), ([0, 1], vec![0, 2])]
    {
        let matrix = make_dgc_matrix([3, 2], indices.to_vec(), offsets, vec![1.0, 2.0]);
        assert_error_contains(try_read_object(&matrix, false), "damaged");
    }
}

#[test]
fn declared_size_is_checked_before_allocation() {
    let long_vectors = [14, 16, 24].map(|type_code| Object::Words(vec![type_code, u32::MAX, 1 << 20, 0]));
    let wide_matrix = make_dgc_matrix([3, i32::MAX], vec![], vec![0], vec![]);
    for object in long_vectors.iter().chain([&wide_matrix]) {
        assert!(matches!(try_read_object(object, true), Err(Error::TooLarge { .. })), "{object:?}");
    }
}

#[test]
fn nesting_depth_is_limited() {
    // Each pattern opens a list, a pairlist, an environment or bytecode whose first child follows.
    for words in [&[19, 1][..], &[2], &[4, 0], &[21, 0]] {
        assert_error_contains(try_read_object(&Object::Words(words.repeat(10_000)), true), "500 levels");
    }
}

#[test]
fn other_class_is_named_in_error() {
    let object = Object::S4.with_attributes([("class", make_strings(["seurat"]))]);
    assert_error_contains(try_read_object(&object, true), "UpdateSeuratObject");
    assert_error_contains(try_read_object(&make_strings(["a"]), true), "the class character");
}
