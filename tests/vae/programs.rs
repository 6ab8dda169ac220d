//! Gene programs: their effects, their queries and their exports.

use std::sync::Arc;

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, array};
use unbraid_analysis::{
    linear::Projection,
    programs::{GeneSets, HypergeometricTest, ProgramEffects, compute_effects},
    statistics::fdr::adjust_p_values,
};
use unbraid_api::{
    factor::Factor,
    programs::{
        Direction, FindGenePrograms, GeneSetFile, GetEnrichment, GetProgramDetails, GetPrograms, ProgramDirection,
        ProgramStatus, ProgramsView,
    },
    protocol::ExportKind,
};
use unbraid_data::Dataset;
use unbraid_engine::{QueryHandler, RunResult};
use unbraid_formats::File;
use unbraid_math::csr_matrix::CsrMatrix;

use crate::{
    fixtures::{HOLD_OUT_COMBINATION, create_files, create_immune_files, simulate_immune_subset},
    support::{get_field, get_fixture_path, get_numbers, open_file, parse_report, run_engine},
};

const PCA_LINK: &str = "method=pca&latents=6";

fn run_immune(link: &str) -> RunResult {
    run_engine(link, &create_immune_files()).unwrap()
}

fn get_programs(result: &RunResult) -> ProgramsView {
    result.handle_query(GetPrograms { model_index: 0 }).unwrap()
}

fn get_first_direction(view: &ProgramsView, program_index: usize) -> ProgramDirection {
    let program = &view.programs[program_index];
    ProgramDirection { latent_index: program.latent_index, direction: program.directions[0] }
}

fn create_details_query(program: ProgramDirection, columns: [Option<&str>; 2]) -> GetProgramDetails {
    let [group_column, replicate_column] = columns.map(|name| name.map(String::from));
    GetProgramDetails { model_index: 0, program, gene_count: 20, group_column, split_column: None, replicate_column }
}

fn export_csv(result: &RunResult, kind: ExportKind) -> Vec<Vec<String>> {
    let bytes = result.export_file(kind).unwrap();
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(bytes.as_slice());
    reader.records().map(|record| record.unwrap().iter().map(String::from).collect()).collect()
}

/// Returns `varm/key` in the export of `result`.
fn export_varm(result: &RunResult, key: &str) -> Array2<f32> {
    let file = hdf5_pure::File::from_bytes(result.export_file(ExportKind::AnnData(0)).unwrap()).unwrap();
    let dataset = file.dataset(&format!("varm/{key}")).unwrap();
    let shape = dataset.shape().unwrap();
    Array2::from_shape_vec([shape[0] as usize, shape[1] as usize], dataset.read_f32().unwrap()).unwrap()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} within {tolerance}, but got {actual}");
}

#[test]
fn effects_of_pca_are_its_loadings_times_the_latent_range() {
    let result = run_immune(PCA_LINK);
    let (report, fit) = (parse_report(&result), &result.models[0].fit);
    let programs = get_field(&report, "/models/0/programs").as_array().unwrap();
    let loadings = &fit.model.to_tensors()["to_features"];
    for (latent_index, (program, loading)) in programs.iter().zip_eq(loadings.outer_iter()).enumerate() {
        assert_eq!(program.as_object().unwrap().keys().sorted().collect_vec(), ["effect", "latent"]);
        assert_eq!(program["latent"], latent_index);
        // Of 500 rows, each end omits one.
        let values = fit.latent.column(latent_index).into_iter().copied().sorted_by(f32::total_cmp).collect_vec();
        for (effect, weight) in get_numbers(program, "/effect").into_iter().zip_eq(loading) {
            assert_close(effect, (weight * (values[498] - values[1])).into(), 1e-4);
        }
    }
}

#[test]
fn range_reaches_a_rare_program_and_ignores_one_outlier() {
    let to_features = array![[1.0, 0.0], [0.0, 1.0]];
    let model = Projection { mean: Array1::zeros(2), to_latents: to_features.clone(), to_features };
    for row_count in [1_000, 5_000, 50_000] {
        // Latent 0 is 8 in 0.3 % of the rows. Latent 1 is -1, 0 or 1, and has one outlier.
        let mut latent = Array2::from_shape_fn([row_count, 2], |(row, column)| match column {
            0 => 8.0 * f32::from(row % 1_000 < 3),
            _ => (row % 3) as f32 - 1.0,
        });
        latent[[7, 1]] = 1_000.0;
        let rows = (0..row_count).collect_vec();
        let errors = compute_effects(&model, &latent, &rows) - array![[8.0, 0.0], [0.0, 2.0]];
        assert!(errors.iter().all(|error| error.abs() < 1e-4), "{row_count} rows: {errors}");
        let effects = ProgramEffects::new(&model, &latent, &rows);
        assert_eq!(effects.list_directions(0), [ProgramDirection { latent_index: 0, direction: Direction::High }]);
        assert_eq!(effects.list_directions(1).len(), 2);
    }
}

#[test]
fn latent_that_only_lowers_genes_is_described_from_its_high_end() {
    let to_features = array![[-1.0, -0.5, 0.1]];
    let model = Projection { mean: Array1::zeros(3), to_latents: to_features.t().to_owned(), to_features };
    // The median is the low end, 0.
    let latent = Array2::from_shape_fn([1_000, 1], |(row, _)| 2.0 * f32::from(row % 5 < 2));
    let effects = ProgramEffects::new(&model, &latent, &(0..1_000).collect_vec());
    let program = ProgramDirection { latent_index: 0, direction: Direction::Low };
    assert_eq!((effects.list_directions(0), effects.get_activity_range(program)), (vec![program], [2.0, 0.0]));
    for (&actual, expected) in effects.get_effect(program).iter().zip_eq([2.0, 1.0, -0.2]) {
        assert_close(actual.into(), expected, 1e-5);
    }
    assert_eq!(effects.compute_total_effects().row(0), -&effects.get_effect(program));
}

#[test]
fn unstable_and_inactive_programs_come_last_and_are_not_matched() {
    let mut result = run_immune("method=pca&latents=4");
    let summary = &mut result.models[0].fit.summary;
    (summary.kl, summary.stability) = (vec![0.0, 1.0, 1.0, 1.0], vec![0.9, 0.49, 0.5, 0.8]);
    let programs = get_programs(&result).programs;
    let tail = programs[2..].iter().map(|program| (program.latent_index, program.status, program.matched_level));
    assert_eq!(tail.collect_vec(), [(1, ProgramStatus::Unstable, None), (0, ProgramStatus::Inactive, None)]);

    let report = parse_report(&result);
    let entries = get_field(&report, "/models/0/programs").as_array().unwrap().iter();
    let entries = entries.map(|entry| (entry["latent"].as_u64().unwrap(), entry["stability"].as_f64().unwrap()));
    assert_eq!(entries.collect_vec(), [(1, 0.49), (2, 0.5), (3, 0.8)]);
}

#[test]
fn matched_levels_lie_on_the_diagonal() {
    for link in [PCA_LINK, "method=dpca&components=6&lambda=1e-5&shuffles=0", "steps=60&hidden=16&latents=6&beta=0.1"] {
        let view = get_programs(&run_immune(link));
        // Seven cell types, and the condition once.
        assert_eq!(view.level_names.len(), 8);
        let matched_levels = view.programs.iter().map(|program| program.matched_level).collect_vec();
        assert_eq!(matched_levels, (0..6).map(Some).collect_vec(), "{link}");
        let information = view.level_information.abs();
        for (program, level) in (0..6).cartesian_product(0..8) {
            // Exchanging the programs of two levels does not raise the sum.
            let [current_sum, exchanged_sum] = [[program, level], [level, program]].map(|[first, second]| {
                information[[program, first]] + information.get([level, second]).unwrap_or(&0.0)
            });
            assert!(exchanged_sum <= current_sum + 1e-12, "{link}: program {program}, level {level}");
        }
    }
}

#[test]
fn program_of_the_condition_lists_the_response_genes_and_is_found_by_them() {
    let result = run_immune(PCA_LINK);
    let view = get_programs(&result);
    let program_index = view.level_names.iter().position(|name| name == "condition: stim").unwrap();
    let (program, gene_names) = (get_first_direction(&view, program_index), &view.programs[program_index].gene_names);
    assert!(gene_names.len() == 3 && gene_names.iter().all(|name| name.starts_with("ifn")), "{gene_names:?}");

    assert_eq!(view.get_marked_level(program_index), Some(program_index));

    let find_gene = |gene_name: String| result.handle_query(FindGenePrograms { model_index: 0, gene_name }).unwrap();
    let matches = find_gene(gene_names[0].to_uppercase()).unwrap();
    assert_eq!(matches.gene_name, gene_names[0]);
    assert_eq!(matches.effects.iter().find(|(_, effect)| *effect > 0.0).unwrap().0, program);
    assert_eq!(find_gene("absent".into()), None);
}

#[test]
fn level_profiles_describe_the_fit_rows_and_their_replicates() {
    let mut dataset = simulate_immune_subset();
    let donor_names = (1..=4).map(|number| format!("P{number}")).collect();
    dataset.columns.push(Factor::new("donor", donor_names, (0..500).map(|row| Some(row % 4))));
    let link = format!("{PCA_LINK}&factor=cell_type&factor=condition&{HOLD_OUT_COMBINATION}");
    let result = run_engine(&link, &create_files(&dataset)).unwrap();
    let (view, data) = (get_programs(&result), &result.stage.data);
    assert_eq!(view.column_names, ["cell_type", "condition", "donor"]);
    assert_eq!(view.replicate_column.as_deref(), Some("donor"));

    let program = get_first_direction(&view, 0);
    let details = result.handle_query(create_details_query(program, [Some("cell_type"), Some("donor")])).unwrap();
    assert!(details.genes.len() == 20 && details.has_more_genes && details.levels.len() == 7);
    assert!(details.genes.is_sorted_by(|(_, left), (_, right)| left >= right));
    let compute_mean = |rows: &[usize], get_value: &dyn Fn(usize) -> f32| {
        rows.iter().map(|&row| f64::from(get_value(row))).sum::<f64>() / rows.len() as f64
    };
    for level in &details.levels {
        let is_member = |&row: &usize| data.factors[0].get_level(row) == Some(level.level_index);
        let rows = data.fit_rows.iter().copied().filter(is_member).collect_vec();
        let distribution = level.distributions.iter().exactly_one().unwrap();
        assert_eq!(distribution.row_count, rows.len());
        for ((gene_name, _), expression) in details.genes.iter().zip_eq(&level.expression) {
            let column = data.feature_names().position(|name| name == *gene_name).unwrap();
            let get_value = |row| data.dataset.matrix.get_value(row, column);
            assert_close(expression.mean.into(), compute_mean(&rows, &get_value), 1e-5);
            let positive_fraction = compute_mean(&rows, &|row| (get_value(row) > 0.0).into());
            assert_close(expression.positive_fraction.into(), positive_fraction, 1e-6);
        }
        for (donor, replicate) in (0..4).zip_eq(&distribution.replicates) {
            let donor_rows = rows.iter().copied().filter(|row| row % 4 == donor).collect_vec();
            let mean = compute_mean(&donor_rows, &|row| result.models[0].fit.latent[[row, program.latent_index]]);
            assert_close(replicate.mean.into(), mean, 1e-5);
        }
    }
}

#[test]
fn split_column_gives_each_level_a_distribution_for_each_condition() {
    let result = run_immune(&format!("{PCA_LINK}&factor=condition&factor=cell_type"));
    let (view, data) = (get_programs(&result), &result.stage.data);
    assert_eq!((view.column_names[0].as_str(), view.split_column.as_deref()), ("cell_type", Some("condition")));
    assert_eq!(view.split_column_names, ["condition"]);

    let program = get_first_direction(&view, 0);
    let query = create_details_query(program, [Some("cell_type"), None]);
    let details = result.handle_query(GetProgramDetails { split_column: view.split_column, ..query }).unwrap();
    let get_level = |name: &str, row| data.factors.iter().find(|factor| factor.name == name).unwrap().get_level(row);
    assert_eq!(details.levels.len(), 7);
    for level in &details.levels {
        for (condition, distribution) in (0..2).zip_eq(&level.distributions) {
            let expected_levels = [Some(level.level_index), Some(condition)];
            let values = (data.fit_rows.iter().copied())
                .filter(|&row| ["cell_type", "condition"].map(|name| get_level(name, row)) == expected_levels)
                .map(|row| result.models[0].fit.latent[[row, program.latent_index]])
                .sorted_by(f32::total_cmp)
                .collect_vec();
            assert_eq!((distribution.split_level, distribution.row_count), (Some(condition), values.len()));
            assert_eq!(distribution.percentiles[2], values[values.len() / 2]);
        }
    }
}

#[test]
fn excluded_gene_is_found_by_its_measured_values() {
    let find_condition_program = |result: &RunResult| {
        let view = get_programs(result);
        let program_index = view.level_names.iter().position(|name| name == "condition: stim").unwrap();
        (get_first_direction(&view, program_index), view.programs[program_index].gene_names[0].clone())
    };
    let (_, gene_name) = find_condition_program(&run_immune(PCA_LINK));
    let result = run_immune(&format!("{PCA_LINK}&exclude={gene_name}"));
    let matches = result.handle_query(FindGenePrograms { model_index: 0, gene_name }).unwrap().unwrap();
    assert!(!matches.is_analyzed);
    let (program, _) = matches.effects.iter().find(|(_, effect)| *effect > 0.0).unwrap();
    assert_eq!(*program, find_condition_program(&result).0);
}

#[test]
fn data_without_labels_has_programs_and_data_with_many_levels_has_bounded_profiles() {
    let mut dataset = simulate_immune_subset();
    dataset.columns.clear();
    let result = run_engine(PCA_LINK, &create_files(&dataset)).unwrap();
    let view = get_programs(&result);
    assert!(view.programs.len() == 6 && view.level_names.is_empty() && view.column_names.is_empty());
    let details = result.handle_query(create_details_query(get_first_direction(&view, 0), [None, None])).unwrap();
    assert!(details.genes.len() == 20 && details.levels.is_empty());

    let clone_names = (0..200).map(|index| format!("clone{index}")).collect();
    dataset.columns.push(Factor::new("clone", clone_names, (0..500).map(|row| (row < 450).then_some(row % 200))));
    let result = run_engine(&format!("{PCA_LINK}&factor=clone"), &create_files(&dataset)).unwrap();
    let view = get_programs(&result);
    assert_eq!(view.level_information.dim(), (6, 200));
    let query = create_details_query(get_first_direction(&view, 0), [Some("clone"), None]);
    let details = result.handle_query(query).unwrap();
    assert!(details.levels.len() == 60 && details.notes[0].contains("200 levels of clone"));
}

#[test]
fn hypergeometric_test_and_fdr_match_scipy() {
    // `scipy.stats.hypergeom.sf(overlap - 1, population, set, sample)`.
    for ([overlap_size, set_size, sample_size, population_size], expected) in [
        ([3, 10, 20, 100], 0.31877993618231115),
        ([1, 1, 50, 14_000], 0.0035714285714285713),
        ([40, 200, 50, 14_000], 2.319250199455224e-66),
        ([5, 5, 5, 30], 7.017248396558741e-6),
        ([2, 300, 50, 2_000], 0.9973279961355136),
        ([9, 25, 12, 30], 0.9319186560565871),
        ([7, 25, 12, 30], 1.0),
    ] {
        let actual = HypergeometricTest::new(population_size).compute_p_value(overlap_size, set_size, sample_size);
        assert_close(actual, expected, 1e-8 * expected);
    }
    // `scipy.stats.false_discovery_control`, without the NaN.
    let mut adjusted_values = adjust_p_values(&[0.01, 0.04, f64::NAN, 0.03, 0.005, 0.9, 0.04]);
    assert!(adjusted_values.remove(2).is_nan());
    for (actual, expected) in adjusted_values.into_iter().zip_eq([0.03, 0.048, 0.048, 0.03, 0.9, 0.048]) {
        assert_close(actual, expected, 1e-12);
    }
}

#[test]
fn planted_gene_set_is_enriched_and_counted_by_its_analyzed_genes() {
    let result = run_immune(PCA_LINK);
    // The data has every fourth of these genes, in lowercase.
    let format_set = |prefix: &str| (1..=40).chain([1]).map(|number| format!("{prefix}-{number}")).join("\t");
    let (response_genes, other_genes) = (format_set("IFN"), format_set("HOUSE"));
    let text = format!("\u{feff}=response\t\t{response_genes}\r\n\r\nother\tna\t{other_genes}\t\nabsent\tna\tXIST\n");
    let file = Arc::new(GeneSetFile { name: "sets.gmt".into(), text });
    let view = result.handle_query(GetEnrichment { model_index: 0, file: file.clone() }).unwrap().unwrap();
    assert_eq!([view.set_count, view.tested_set_count, view.background_gene_count], [3, 2, 150]);

    let programs = get_programs(&result);
    let program_index = programs.level_names.iter().position(|name| name == "condition: stim").unwrap();
    let program = get_first_direction(&programs, program_index);
    let enrichment = view.programs.iter().find(|enrichment| enrichment.program == program).unwrap();
    let set = &enrichment.sets[0];
    assert_eq!((set.name.as_str(), set.gene_count, enrichment.top_gene_count), ("=response", 10, 15));
    assert!(enrichment.significant_set_count == 1 && set.overlap_genes.iter().all(|name| name.starts_with("ifn-")));
    assert_eq!(set.p_value, HypergeometricTest::new(150).compute_p_value(set.overlap_genes.len(), 10, 15));
    assert_eq!(set.fdr, 2.0 * set.p_value);

    let lines = export_csv(&result, ExportKind::Enrichment(0, file));
    assert_eq!(lines.len() - 1, view.programs.iter().map(|enrichment| enrichment.sets.len()).sum::<usize>());
    let key = [(program.latent_index + 1).to_string(), program.direction.as_str().into(), "'=response".into()];
    let line = lines.iter().find(|line| line.starts_with(&key)).unwrap();
    assert_eq!((line[9].parse(), &line[10]), (Ok(set.fdr), &set.overlap_genes.join(";")));
}

#[test]
fn symbol_with_an_appended_ensembl_id_matches_sets_searches_and_exclusions() {
    let mut dataset = simulate_immune_subset();
    dataset.feature_names[0] = "CD79A_ENSG00000105369".into();
    dataset.feature_names[1] = "RPS17_ENSG00000182774".into();
    dataset.feature_names[2] = "XIST_ENSG00000229807".into();
    assert_eq!(GeneSets::parse("B\tna\tCd79a", &dataset.feature_names).unwrap().tested_set_count(), 1);
    let link = format!("{PCA_LINK}&exclude-family=ribosomal&exclude=xist");
    let result = run_engine(&link, &create_files(&dataset)).unwrap();
    assert_eq!(result.stage.data.feature_indices[..2], [0, 3]);
    let matches = result.handle_query(FindGenePrograms { model_index: 0, gene_name: "cd79a".into() }).unwrap();
    assert_eq!(matches.unwrap().gene_name, dataset.feature_names[0]);
}

#[test]
fn invalid_gene_set_file_is_rejected_with_its_cause() {
    for (text, expected_message) in [
        ("", "lists no genes"),
        ("set\tCD4\n", "lists no genes"),
        ("set\tna\tCD4\nset,na,CD4\n", "Line 2 is not a gene set"),
        ("set\tna\t920\t925\n", "names such as 920, 925, and the data has CD4"),
    ] {
        let message = GeneSets::parse(text, &["CD4".into()]).err().unwrap().to_string();
        assert!(message.contains(expected_message), "{text:?}: {message}");
    }
}

#[test]
fn csv_and_varm_have_every_effect_of_the_report() {
    let result = run_immune(PCA_LINK);
    let (report, lines) = (parse_report(&result), export_csv(&result, ExportKind::Programs(0)));
    assert_eq!(lines[0], ["program", "status", "stability", "gene", "effect", "effect_high", "effect_low"]);
    assert_eq!(lines.len(), 1 + 6 * 150);
    let matrices = ["unbraid_effect", "unbraid_effect_high", "unbraid_effect_low"].map(|key| export_varm(&result, key));
    assert_eq!(matrices[0], &matrices[1] - &matrices[2]);
    for line in &lines[1..] {
        let latent_index = line[0].parse::<usize>().unwrap() - 1;
        let gene = result.stage.data.feature_names().position(|name| name == line[3]).unwrap();
        for (matrix, text) in izip!(&matrices, &line[4..]) {
            assert_eq!(text.parse(), Ok(matrix[[gene, latent_index]]));
        }
        let effect = get_field(&report, &format!("/models/0/programs/{latent_index}/effect/{gene}"));
        assert_close(effect.as_f64().unwrap(), line[4].parse().unwrap(), 1e-6);
    }
}

#[test]
fn varm_has_the_genes_of_var_when_raw_is_analyzed() {
    // `raw` has 7 genes, and `var` the first 4.
    let files: [File; 1] = [open_file(get_fixture_path("formats/layers.h5ad"))];
    let result = run_engine("method=pca&latents=2&matrix=raw", &files).unwrap();
    let fit = &result.models[0].fit;
    let effects = compute_effects(&*fit.model, &fit.latent, &result.stage.data.fit_rows);
    assert_eq!(effects.dim(), (2, 7));
    assert_eq!(export_varm(&result, "unbraid_effect"), effects.t().slice(ndarray::s![..4, ..]));
}

#[test]
fn report_of_a_large_sweep_bounds_its_effects() {
    let counts = Array2::from_shape_fn([24, 40_000], |(row, gene)| ((row + 3) * (gene + 2) % 7 + row % 2) as f32);
    let dataset = Dataset::new(CsrMatrix::from_dense(counts.view()).unwrap(), vec![], vec![]).unwrap();
    let mut result =
        run_engine("steps=1&hidden=4&pcs=4&latents=32&seed=1,2,3,4,5,6,7,8", &create_files(&dataset)).unwrap();
    result.models.iter_mut().for_each(|model| model.fit.summary.kl.fill(1.0));
    // 7 models have 8,960,000 effects, and 8 have more than the limit.
    let report = String::from_utf8(result.to_report_json()).unwrap();
    assert_eq!([r#""effect":["#, r#""effect":null"#].map(|text| report.matches(text).count()), [7 * 32, 32]);
    assert!(report.contains("Only the first 7 models"));
}

#[test]
fn varm_has_nan_for_the_excluded_genes() {
    let result = run_immune(&format!("{PCA_LINK}&exclude=lymph-5"));
    let (matrix, fit) = (export_varm(&result, "unbraid_effect"), &result.models[0].fit);
    let effects = compute_effects(&*fit.model, &fit.latent, &result.stage.data.fit_rows);
    assert!(matrix.nrows() == 150 && matrix.row(1).iter().all(|effect| effect.is_nan()));
    assert_eq!([matrix.row(0), matrix.row(2), matrix.row(149)], [0, 1, 148].map(|column| effects.column(column)));
}
