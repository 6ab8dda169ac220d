//! The WGSL implementation of a kernel, in a form that lets the GPU's compiler fuse it with others.
//!
//! A source reads `params.NAME`, which becomes a literal, and indexes operands, scratch arrays and constants by name.
//! An operand or a scratch array holds the values of model 0, then those of model 1, and so on.

use std::borrow::Cow;

use crate::matrix::Shape;

/// The definitions that every source may use. The next four constants have the same values there.
pub const PRELUDE: &str = concat!(include_str!("kernels/wgsl/prelude.wgsl"), include_str!("kernels/wgsl/random.wgsl"));
pub const WORKGROUP_SIZE: usize = 64;
const TILE_ROW_COUNT: usize = 16;
const TILE_COLUMN_COUNT: usize = 64;
const BLOCK_DEPTH: usize = 32;

/// Above this width, a workgroup that owns whole rows is slower than a separate dispatch.
const MAX_ROW_LOCAL_WIDTH: usize = 256;
/// The same limit for a product, in blocks of its right operand.
const MAX_ROW_LOCAL_BLOCK_COUNT: usize = 8;
/// The number of values in each workgroup of an elementwise pass that is not row-local.
const VALUES_PER_WORKGROUP: usize = 4 * WORKGROUP_SIZE;
/// A product's inner dimension is split until it has this many workgroups, which occupy a large GPU.
const TARGET_WORKGROUP_COUNT: usize = 2_048;
/// A shorter part of the inner dimension does not amortize the dispatch that sums the parts.
const MIN_SPLIT_DEPTH: usize = 3 * BLOCK_DEPTH;
/// The cost of reading or writing a value, or of an exponential, in arithmetic operations.
pub(crate) const ACCESS_COST: usize = 10;

/// Data that is uploaded once, and that all models read.
pub struct Constant<'a> {
    pub name: &'static str,
    /// `u32` or `f32`.
    pub element_type: &'static str,
    pub words: Cow<'a, [u32]>,
    /// The address of the value that the words come from. Constants with the same name and owner share a buffer.
    pub owner_address: usize,
}

/// Work whose workgroups do not depend on each other.
pub struct Pass {
    /// Fragments that together define `fn run_workgroup(model: u32, workgroup_index: u32, thread: u32)`.
    pub sources: Vec<&'static str>,
    /// The number of workgroups per model.
    pub workgroup_count: usize,
    /// An estimate of the arithmetic operations of one workgroup.
    pub workgroup_cost: usize,
    /// The row count, if the pass is row-local: workgroup `i` writes only the `i`th block of `TILE_ROW_COUNT` rows, and
    /// reads only that block of whatever a row-local pass has written. Consecutive such passes share a dispatch.
    pub local_row_count: Option<usize>,
}

#[derive(Default)]
pub struct Shader<'a> {
    /// The names of the inputs, then of the outputs.
    pub operand_names: Vec<&'static str>,
    /// The name and the WGSL literal of each parameter.
    pub params: Vec<(&'static str, String)>,
    /// The name and the length per model of each array that the passes share.
    pub scratch_arrays: Vec<(&'static str, usize)>,
    pub constants: Vec<Constant<'a>>,
    pub passes: Vec<Pass>,
}

/// The dimensions and the memory layout of `left · right`.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub shape: Shape,
    pub depth: usize,
    /// For `left` and for `right`: whether consecutive values in memory are along the inner dimension.
    pub is_depth_contiguous: [bool; 2],
    /// Whether each row of the result depends only on the same row of the matrices that the program computes.
    pub is_row_wise: bool,
}

impl<'a> Shader<'a> {
    pub(crate) fn new(operand_names: &[&'static str]) -> Self {
        Self { operand_names: operand_names.into(), ..Self::default() }
    }

    pub(crate) fn with_sizes(mut self, sizes: &[(&'static str, usize)]) -> Self {
        self.params.extend(sizes.iter().map(|&(name, size)| (name, format!("{size}u"))));
        self
    }

    pub(crate) fn with_scalars(mut self, scalars: &[(&'static str, f32)]) -> Self {
        self.params.extend(scalars.iter().map(|&(name, scalar)| (name, format!("{scalar:?}f"))));
        self
    }

    pub(crate) fn with_flag(mut self, name: &'static str, is_set: bool) -> Self {
        self.params.push((name, is_set.to_string()));
        self
    }

    pub(crate) fn with_scratch(mut self, name: &'static str, length: usize) -> Self {
        self.scratch_arrays.push((name, length));
        self
    }

    pub(crate) fn with_integers<T>(mut self, owner: &T, name: &'static str, words: impl Into<Cow<'a, [u32]>>) -> Self {
        let owner_address = std::ptr::from_ref(owner).addr();
        self.constants.push(Constant { name, element_type: "u32", words: words.into(), owner_address });
        self
    }

    pub(crate) fn with_floats<T>(self, owner: &T, name: &'static str, values: impl Into<Cow<'a, [f32]>>) -> Self {
        let words = match values.into() {
            Cow::Borrowed(values) => Cow::Borrowed(bytemuck::cast_slice(values)),
            Cow::Owned(values) => values.into_iter().map(f32::to_bits).collect(),
        };
        let mut shader = self.with_integers(owner, name, words);
        shader.constants.last_mut().expect("a constant has just been added").element_type = "f32";
        shader
    }

    pub(crate) fn with_pass(mut self, sources: &[&'static str], workgroup_count: usize, workgroup_cost: usize) -> Self {
        self.passes.push(Pass { sources: sources.into(), workgroup_count, workgroup_cost, local_row_count: None });
        self
    }

    /// Declares the last pass row-local over `row_count` rows, if there is a count.
    fn with_local_row_count(mut self, row_count: Option<usize>) -> Self {
        self.passes.last_mut().expect("a pass has just been added").local_row_count = row_count;
        self
    }

    /// Adds a pass that calls `fn process_value(model: u32, row: u32, column: u32, index: u32)` for each element of a
    /// matrix of `shape`. `index` is that of the element in such an operand. A shader has at most one such pass.
    pub(crate) fn with_elementwise_pass(self, sources: &[&'static str], shape: Shape, is_row_wise: bool) -> Self {
        let [row_count, column_count] = shape;
        let is_row_local = is_row_wise && column_count <= MAX_ROW_LOCAL_WIDTH;
        let block_length = if is_row_local { TILE_ROW_COUNT * column_count } else { VALUES_PER_WORKGROUP };
        let value_count = row_count * column_count;
        self.with_sizes(&[("value_count", value_count), ("row_length", column_count), ("block_length", block_length)])
            .with_pass(
                &[sources, &[include_str!("kernels/wgsl/elementwise.wgsl")]].concat(),
                value_count.div_ceil(block_length),
                block_length * 10 * ACCESS_COST,
            )
            .with_local_row_count(is_row_local.then_some(row_count))
    }

    /// Adds the passes of `product`. `sources` define `load_left(model, row, k)`, `load_right(model, k, column)` and
    /// `store_result(model, row, column, value)`.
    pub(crate) fn with_product(self, sources: &[&'static str], product: Product) -> Self {
        let Product { shape: [row_count, column_count], depth, is_depth_contiguous, is_row_wise } = product;
        let [row_tile_count, column_tile_count] =
            [row_count.div_ceil(TILE_ROW_COUNT), column_count.div_ceil(TILE_COLUMN_COUNT)];
        let is_row_local = is_row_wise && column_tile_count * depth.div_ceil(BLOCK_DEPTH) <= MAX_ROW_LOCAL_BLOCK_COUNT;
        // With the last bound, the partial sums are no larger than an operand.
        let max_split_count = (TARGET_WORKGROUP_COUNT / (row_tile_count * column_tile_count))
            .min(depth / MIN_SPLIT_DEPTH)
            .min(depth / row_count.min(column_count));
        let split_depth = depth.div_ceil(if is_row_local { 1 } else { max_split_count.max(1) });
        let split_depth = split_depth.next_multiple_of(BLOCK_DEPTH);
        let split_count = depth.div_ceil(split_depth);
        let tiles_per_workgroup = if is_row_local { column_tile_count } else { 1 };
        let shader = self
            .with_sizes(&[
                ("product_row_count", row_count),
                ("product_column_count", column_count),
                ("depth", depth),
                ("split_depth", split_depth),
                ("split_count", split_count),
                ("row_tile_count", row_tile_count),
                ("column_group_count", column_tile_count / tiles_per_workgroup),
                ("tiles_per_workgroup", tiles_per_workgroup),
            ])
            .with_flag("is_left_depth_contiguous", is_depth_contiguous[0])
            .with_flag("is_right_depth_contiguous", is_depth_contiguous[1]);
        let add_product_pass = |shader: Self, store_source| {
            shader.with_pass(
                &[sources, &[store_source, include_str!("kernels/wgsl/product.wgsl")]].concat(),
                row_tile_count * column_tile_count / tiles_per_workgroup * split_count,
                tiles_per_workgroup * TILE_ROW_COUNT * TILE_COLUMN_COUNT * (2 * split_depth + 6 * ACCESS_COST),
            )
        };
        if split_count == 1 {
            add_product_pass(shader, include_str!("kernels/wgsl/product_result.wgsl"))
                .with_local_row_count(is_row_local.then_some(row_count))
        } else {
            let sum_sources = [sources, &[include_str!("kernels/wgsl/product_sum.wgsl")]].concat();
            add_product_pass(shader, include_str!("kernels/wgsl/product_part.wgsl"))
                .with_scratch("partial_sums", split_count * row_count * column_count)
                .with_elementwise_pass(&sum_sources, product.shape, false)
        }
    }
}
