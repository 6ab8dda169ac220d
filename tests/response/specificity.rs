//! The specificity and the rank of a gene's response.

use itertools::{Itertools, iproduct};
use unbraid_analysis::response::{Estimate, compute_specificity};
use unbraid_api::config::ValueScale;

use crate::simulation::{Sample, Study};

#[test]
fn exact_responses_span_the_range() {
    let compute = |responses: &[f32]| {
        compute_specificity(
            &responses.iter().map(|&response| Estimate { response, ..Estimate::default() }).collect_vec(),
        )
    };
    assert_eq!(compute(&[2.0, 2.0, 2.0]), Some(0.0));
    assert_eq!(compute(&[0.0, -2.0, 0.0]), Some(1.0));
    assert_eq!(compute(&[2.0, 2.0, 0.0]), Some(0.5));
    assert_eq!(compute(&[2.0, -1.0]), Some(1.0));
    assert_eq!([compute(&[2.0]), compute(&[0.0, 0.0]), compute(&[])], [None; 3]);
}

#[test]
fn planted_shared_and_specific_genes_are_separated_despite_rare_types() {
    // Genes 0 to 39 respond in all cell types, and genes 40 to 79 only in type 1.
    let get_response = |gene, cell_type| if gene < 40 || gene < 80 && cell_type == 1 { 3.0 } else { 0.0 };
    let samples = iproduct!([100, 60, 30, 12, 4, 3].into_iter().enumerate(), 0..2, 0..4)
        .map(|((cell_type, cell_count), level, donor)| Sample { cell_type, level, donor, cell_count })
        .collect_vec();
    let study = Study::simulate(&samples, 800, 1, get_response);
    for table in [study.compute_donor_table(), study.compute_table(ValueScale::Counts, None)] {
        let [shared, specific, null] = [0..40, 40..80, 80..800]
            .map(|genes| table.specificities[genes].iter().flatten().copied().sorted_by(f32::total_cmp).collect_vec());
        println!("shared {shared:.2?}\nspecific {specific:.2?}\nnull {null:.2?}");
        assert!(shared.len() > 30 && specific.len() > 30);
        assert!(shared[shared.len() - 1] < specific[0], "shared {shared:?}, specific {specific:?}");
        assert!(shared[shared.len() / 2] < 0.1 && specific[specific.len() / 2] > 0.7);
        let inflated_count = null.iter().filter(|&&specificity| specificity > 0.5).count();
        assert!(inflated_count < 720 / 50, "{inflated_count} of 720 null genes have a specificity above 0.5");
        assert!(table.ranks[80..].iter().flatten().all(|&rank| rank > 60), "a null gene is among the first 60");
    }
}
