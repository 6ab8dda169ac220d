//! Negative binomial counts with effects of donors and of samples, and planted responses.

use itertools::{Itertools, iproduct};
use ndarray::Array2;
use rand_distr::{Distribution, Gamma, Poisson};
use unbraid_analysis::response::{Measurements, ResponseDesign, ResponseTable};
use unbraid_api::{config::ValueScale, factor::Factor};
use unbraid_formats::File;
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

/// The cells of one donor in one cell type and level. Level 0 is the reference.
#[derive(Clone, Copy)]
pub struct Sample {
    pub cell_type: usize,
    pub level: usize,
    pub donor: usize,
    pub cell_count: usize,
}

/// Returns `replicate_count` samples per level of one cell type. Sizes are log-uniform from 10 to 80 cells, and three
/// times that in level 1.
pub fn create_samples(replicate_count: usize, is_paired: bool, seed: u32) -> Vec<Sample> {
    let mut rng = Rng::new(RngStream::Simulation, seed, 1);
    let create_sample = |(level, replicate): (usize, usize)| Sample {
        cell_type: 0,
        level,
        donor: if is_paired { replicate } else { level * replicate_count + replicate },
        cell_count: (10.0 * 8f32.powf(rng.sample_uniform())) as usize * (1 + 2 * level),
    };
    iproduct!(0..2, 0..replicate_count).map(create_sample).collect()
}

#[derive(Clone)]
pub struct Study {
    /// Cells × genes.
    pub values: Array2<f32>,
    /// The sample of each cell.
    pub cells: Vec<Sample>,
}

impl Study {
    /// `get_response` maps a gene and a cell type to the log2 fold change. On the natural log scale, the median
    /// standard deviation is 0.3 between donors and 0.15 between the samples of a donor, and both vary between genes.
    pub fn simulate(samples: &[Sample], gene_count: usize, seed: u32, get_response: fn(usize, usize) -> f32) -> Self {
        let rng = &mut Rng::new(RngStream::Simulation, seed, 0);
        let sample_log_normal = |rng: &mut Rng, median: f32, sigma: f32| median * (sigma * rng.sample_normal()).exp();
        let cells = samples.iter().flat_map(|&sample| vec![sample; sample.cell_count]).collect_vec();
        let depths = cells.iter().map(|_| sample_log_normal(rng, 1.0, 0.4)).collect_vec();
        let donor_count = samples.iter().map(|sample| sample.donor + 1).max().unwrap();
        let mut values = Array2::zeros([cells.len(), gene_count]);
        for (gene, mut column) in values.columns_mut().into_iter().enumerate() {
            let [gene_mean, donor_sigma, sample_sigma, dispersion] = [(0.4, 1.5), (0.3, 0.4), (0.15, 0.4), (0.4, 0.5)]
                .map(|(median, sigma)| sample_log_normal(rng, median, sigma));
            let donor_means = (0..donor_count).map(|_| sample_log_normal(rng, gene_mean, donor_sigma)).collect_vec();
            let gamma = Gamma::new(dispersion.recip(), dispersion).unwrap();
            let mut cell_entries = column.iter_mut().zip(&depths);
            for sample in samples {
                let fold_change = (sample.level as f32 * get_response(gene, sample.cell_type)).exp2();
                let sample_mean = fold_change * sample_log_normal(rng, donor_means[sample.donor], sample_sigma);
                for (value, depth) in cell_entries.by_ref().take(sample.cell_count) {
                    let poisson = Poisson::new(sample_mean * depth * gamma.sample(rng));
                    *value = poisson.map_or(0.0, |poisson| poisson.sample(rng));
                }
            }
        }
        Self { values, cells }
    }

    /// Scales each cell to a total of 1,000.
    pub fn normalize_cells(mut self) -> Self {
        for mut row in self.values.outer_iter_mut() {
            row *= 1e3 / row.sum();
        }
        self
    }

    fn build_factor(&self, get_level: fn(Sample) -> usize) -> Factor {
        let codes = self.cells.iter().copied().map(get_level);
        let levels = (0..=codes.clone().max().unwrap()).map(|level| level.to_string()).collect();
        Factor::new("", levels, codes.map(Some))
    }

    pub fn compute_table(&self, value_scale: ValueScale, get_replicate: Option<fn(Sample) -> usize>) -> ResponseTable {
        let design = ResponseDesign {
            condition: self.build_factor(|sample| sample.level),
            levels: [0, 1],
            cell_types: Some(self.build_factor(|sample| sample.cell_type)),
            replicates: get_replicate.map(|get_replicate| (String::new(), self.build_factor(get_replicate))),
        };
        let (matrix, rows) = (CsrMatrix::from_dense(self.values.view()).unwrap(), (0..self.cells.len()).collect_vec());
        ResponseTable::new(&Measurements::new(matrix, value_scale, &rows), &design).unwrap()
    }

    pub fn compute_donor_table(&self) -> ResponseTable {
        self.compute_table(ValueScale::Counts, Some(|sample| sample.donor))
    }

    /// Returns a table with the label columns `cell_type`, `treatment`, `donor` and `sample`. The reference level,
    /// `vehicle`, sorts last.
    pub fn to_file(&self) -> File {
        let gene_names = (0..self.values.ncols()).map(|gene| format!("Gene{gene}")).join(",");
        let lines = self.cells.iter().zip(self.values.outer_iter()).enumerate().map(|(index, (sample, values))| {
            let (&Sample { cell_type, level, donor, .. }, values) = (sample, values.iter().join(","));
            format!("c{index},type{cell_type},{},d{donor},s{donor}-{level},{values}", ["vehicle", "drug"][level])
        });
        let text = format!("cell,cell_type,treatment,donor,sample,{gene_names}\n{}\n", lines.format("\n"));
        File::new("cells.csv", text.into_bytes())
    }
}
