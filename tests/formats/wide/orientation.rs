//! The cells are found in rows or in columns, or the user is asked.

use unbraid_core::Error;

use super::*;

#[track_caller]
fn assert_orientation_inferred(values: &Array2<f32>, cell_names: Vec<String>, gene_names: Vec<String>) {
    for files in Table::new(values, cell_names, gene_names).to_files() {
        assert!(to_dense(&read_files("", &files).matrix) == values);
    }
}

/// Returns counts whose rows and columns are exchangeable.
fn simulate_noise(shape: [usize; 2]) -> Array2<f32> {
    let rng = &mut create_rng(1);
    Array2::from_shape_simple_fn(shape, || sample_poisson(rng, 3.0))
}

#[test]
fn nouns_initials_and_symbols_show_the_orientation() {
    let values = simulate_noise([12, 20]);
    for (cell_prefix, gene_prefix) in [("Sample_", "V"), ("P", "protein"), ("c", "g"), ("s", "x"), ("SRR10", "A")] {
        assert_orientation_inferred(&values, make_names(cell_prefix, 12), make_names(gene_prefix, 20));
    }
    assert_orientation_inferred(&values, make_names("P", 12), split_names(HUMAN_GENES));
}

#[test]
fn conventional_names_decide_if_the_values_do_not() {
    let values = simulate_noise([30, 12]);
    for (cell_prefix, gene_prefix) in [("row", "col"), ("r", "c"), ("id", "v"), ("A", "g")] {
        let file = Table::new(&values, make_names(cell_prefix, 30), make_names(gene_prefix, 12)).to_file();
        assert!(to_dense(&read_files("", &[file]).matrix) == values, "{cell_prefix}");
    }
}

#[test]
fn values_show_the_orientation_of_generic_names() {
    let counts = simulate_counts(30, 60, 1);
    let logarithms = log_normalize(&counts);
    let mut z_scores = &logarithms - &logarithms.mean_axis(ndarray::Axis(0)).unwrap();
    z_scores /= &logarithms.std_axis(ndarray::Axis(0), 1.0).mapv(|deviation| deviation.max(1e-6));
    for values in [counts, logarithms, z_scores] {
        assert_orientation_inferred(&values, make_names("A", 30), make_names("B", 60));
    }
}

#[test]
fn table_without_row_names_has_cells_in_rows() {
    let values = simulate_noise([12, 20]);
    let table = Table::new(&values, make_names("", 12), make_names("B", 20));
    for has_row_numbers in [false, true] {
        assert!(to_dense(&try_read_csv(&table.format_text(b',', has_row_numbers)).unwrap().matrix) == values);
    }
}

#[test]
fn annotation_of_genes_does_not_make_them_cells() {
    let values = simulate_noise([12, 20]);
    let table = Table::new(&values, make_names("A", 12), make_names("B", 20)).transpose();
    let file = table.insert_column(0, "chr", |gene| ["chr1", "chrX"][gene % 2]).to_file();
    assert!(to_dense(&read_files("", &[file]).matrix) == values);
}

#[test]
fn ambiguous_table_is_a_question_with_a_preview() {
    for shape in [[30, 30], [400, 6], [6, 400]] {
        let values = simulate_noise(shape);
        let files = [Table::new(&values, make_names("A", shape[0]), make_names("B", shape[1])).to_file()];
        let (Err(Error::Fixable { message, fixes }), preview) = read_with_preview("", &files) else {
            panic!("expected a question for the shape {shape:?}")
        };
        assert!(message.contains("cells=rows") && fixes.iter().all(|fix| fix.edits_key("cells")), "{message}");
        assert!(fixes.len() == 2 && preview.settings.contains(&("cells".into(), String::new())));
        assert!(to_dense(&read_files("cells=columns", &files).matrix) == values.t());
    }
}
