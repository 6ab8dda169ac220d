//! Lists the matrices of a Seurat object, and selects one.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::{Itertools, chain};
use unbraid_core::{Result, bail};

use super::{frame::VectorReader, reader::ObjectReader, tree::Object};

/// The slots of an `Assay`, which are also the standard layers of an `Assay5`.
const LAYER_NAMES: [&str; 3] = ["counts", "data", "scale.data"];

/// A matrix that the link can select: one layer, or the layers into which one was split by sample.
pub struct Candidate<'t> {
    pub assay_name: String,
    pub assay: Object<'t>,
    name: String,
    pub layers: Vec<(String, Object<'t>)>,
}

impl Candidate<'_> {
    pub fn format_path(&self) -> String {
        format!("{}/{}", self.assay_name, self.name)
    }

    /// The lowest is the default. Without an RNA assay, the one with the most features is the source of the others.
    fn compute_rank(&self, assay_feature_count: usize) -> impl Ord + use<> {
        let feature_count = self.layers[0].1.get_shape().map_or(0, |[row_count, _]| row_count);
        let layer_rank = ["counts", "data", "", "scale.data"].iter().position(|&name| name == get_stem(&self.name));
        (
            (!self.assay_name.eq_ignore_ascii_case("RNA"), self.assay.has_class("ChromatinAssay")),
            (Reverse(assay_feature_count), layer_rank.unwrap_or(2), self.assay.has_class("SCTAssay")),
            (self.name != get_stem(&self.name), Reverse(feature_count)),
        )
    }
}

/// The link key `matrix` is `ASSAY/LAYER`. If it has only one of the two, the other has its default.
pub fn select_candidate<'t>(reader: &mut ObjectReader, object: Object<'t>) -> Result<Candidate<'t>> {
    let (mut candidates, mut ranks) = (Vec::new(), Vec::new());
    for (assay_name, assay) in reader.vectors.read_named_elements(object.get_attribute("assays"))? {
        let layer_groups = list_layer_groups(&mut reader.vectors, assay)?;
        let shapes = layer_groups.iter().filter_map(|(_, layers)| layers[0].1.get_shape());
        let shapes = chain(shapes, assay.get_attribute("features").get_shape());
        let feature_count = shapes.map(|[row_count, _]| row_count).max().unwrap_or(0);
        for (name, layers) in layer_groups {
            // Each candidate has a copy of the assay's name.
            reader.vectors.add_byte_count(2, assay_name.len() as u64)?;
            let candidate = Candidate { assay_name: assay_name.clone(), assay, name, layers };
            ranks.push(candidate.compute_rank(feature_count));
            candidates.push(candidate);
        }
    }
    let requested_name = reader.config.matrix_name.as_deref();
    let find_default = |predicate: &dyn Fn(&Candidate) -> bool| {
        candidates.iter().positions(predicate).min_by_key(|&index| &ranks[index])
    };
    let Some(default_index) = find_default(&|_| true) else { bail!("The Seurat object has no assay with values.") };
    let paths = candidates.iter().map(Candidate::format_path).collect_vec();
    let abbreviated_index = requested_name
        .and_then(|name| find_default(&|candidate| candidate.assay_name == name || candidate.name == name));
    let requested_path = requested_name.filter(|_| abbreviated_index.is_none());
    let index = abbreviated_index.unwrap_or(default_index);
    Ok(candidates.swap_remove(reader.read_options.resolve_index("matrix", requested_path, paths, index)?))
}

type LayerGroup<'t> = (String, Vec<(String, Object<'t>)>);

/// Returns each set of layers that can be joined, followed by each layer that is not empty.
fn list_layer_groups<'t>(vectors: &mut VectorReader, assay: Object<'t>) -> Result<Vec<LayerGroup<'t>>> {
    let mut layers = match assay.get_attribute("layers") {
        list if list.is_null() => LAYER_NAMES.map(|name| (name.to_string(), assay.get_attribute(name))).to_vec(),
        list => vectors.read_named_elements(list)?,
    };
    layers.retain(|(_, layer)| !layer.is_null() && layer.get_shape().is_none_or(|shape| !shape.contains(&0)));
    let mut groups = IndexMap::<String, Vec<(String, Object)>>::new();
    for (name, layer) in &layers {
        groups.entry(get_stem(name).into()).or_default().push((name.clone(), *layer));
    }
    // Layers for different feature types, as `Read10X` returns them, have the same cells.
    let cell_count = assay.get_attribute("cells").get_shape().map_or(0, |[row_count, _]| row_count);
    groups.retain(|stem, layers| {
        let column_counts =
            layers.iter().map(|(_, layer)| layer.get_shape().map_or(0, |[_, column_count]| column_count));
        layers.len() > 1
            && layers.iter().all(|(name, _)| name != stem)
            && column_counts.fold(0, usize::saturating_add) <= cell_count
    });
    Ok(chain(groups, layers.into_iter().map(|layer| (layer.0.clone(), vec![layer]))).collect())
}

/// Removes the name of the sample from a layer's name such as `counts.1`.
fn get_stem(layer_name: &str) -> &str {
    if layer_name.starts_with("scale.data") { "scale.data" } else { layer_name.split('.').next().unwrap_or_default() }
}
