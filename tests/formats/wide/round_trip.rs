//! Random tables are read back with their values, names and labels.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn written_table_is_read_back(
        (seed, cell_count) in (any::<u32>(), 16..40_usize),
        levels in vec("[a-dγ][a-d,;\"# ]{0,4}[a-d]", 2..4),
        delimiter in select(b",;\t|".to_vec()),
        gene_names in select(vec![HUMAN_GENES, MOUSE_GENES]),
        [is_logged, is_transposed, is_gzipped, has_sum, has_coordinate, has_gene_numbers] in any::<[bool; 6]>(),
        [label_index, code_index] in [select(vec![0, usize::MAX]), select(vec![0, usize::MAX])],
    ) {
        let counts = simulate_counts(cell_count, 20, seed);
        let values = if is_logged { log_normalize(&counts) } else { counts };
        // With the same seed, the identifiers would follow the means of the genes.
        let (mut table, rng) = (Table::with_genes(&values, gene_names), &mut create_rng(!seed));
        if has_gene_numbers {
            table = table.transpose().insert_column(0, "GID", |_| 5_000 + rng.sample_index(90_000)).transpose();
        }
        let first_cell = usize::from(has_gene_numbers);
        let mut add_column = |index, name, get_field: &mut dyn FnMut(usize) -> String| {
            let get_field = |row: usize| row.checked_sub(first_cell).map_or_else(String::new, &mut *get_field);
            table = table.clone().insert_column(index, name, get_field);
        };
        if has_sum {
            add_column(usize::MAX, "ALL", &mut |cell| values.row(cell).sum().to_string());
        }
        if has_coordinate {
            add_column(0, "latent_1", &mut |cell| (cell as f32 / 7.0 - 1.3).to_string());
        }
        let labels = (0..cell_count).map(|cell| levels[cell % levels.len()].as_str()).collect_vec();
        let codes = (0..cell_count).map(|cell| ["1.1", "1.10", "02"][cell % 3]).collect_vec();
        add_column(label_index, "kind", &mut |cell| labels[cell].into());
        add_column(code_index, "sub_population", &mut |cell| codes[cell].into());

        let table = if is_transposed { table.transpose() } else { table };
        let file = make_text_file("table.txt", &table.format_text(delimiter, true));
        let dataset = read_files("", &[if is_gzipped { gzip_file(&file) } else { file }]);
        prop_assert_eq!(&dataset.feature_names, &split_names(gene_names));
        prop_assert_eq!(&dataset.row_names, &make_names("cell_", cell_count));
        prop_assert_eq!(to_dense(&dataset.matrix), values);
        prop_assert_eq!([get_labels(&dataset, "kind"), get_labels(&dataset, "sub_population")], [labels, codes]);
    }
}
