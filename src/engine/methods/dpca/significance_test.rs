//! Runs dPCA's significance test, and reports its partial results.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    time::Duration,
};

use futures::future::{Either, select};
use itertools::Itertools;
use unbraid_analysis::linear::{
    Conditions, ResamplingEvent, ResamplingTask, TestPlan, significance::evaluate_significance,
};
use unbraid_api::{
    config::DpcaConfig,
    protocol::{RunEvent, SIGNIFICANCE_TEST_STAGE},
    report::{DpcaResult, MIN_SHUFFLE_COUNT},
    views::DpcaView,
};
use unbraid_core::{NamedMap, Result};
use web_time::Instant;

use super::jobs::create_resampling_jobs;
use crate::{context::RunContext, job::JobEvent};

const PARTIAL_RESULT_INTERVAL: Duration = Duration::from_millis(700);

/// Returns `view` with the results of the shuffles that complete before the user stops the test.
pub async fn run_significance_test(
    context: &mut RunContext<'_>,
    conditions: &Conditions,
    plan: &TestPlan,
    config: &DpcaConfig,
    lambda: f64,
    view: DpcaView,
) -> Result<DpcaView> {
    let (host, dataset_count) = (context.host, config.shuffle_count + 1);
    host.send_event(RunEvent::DpcaUpdated(Box::new(view.clone())));
    context.start_stage(SIGNIFICANCE_TEST_STAGE).await;
    let shuffles = RefCell::new((0..dataset_count).map(|_| None).collect_vec());
    let last_report_time = Cell::new(Instant::now());
    // Only the shuffles before the first incomplete one count, so that a link with that many gives the same result.
    let build_tested_view = || {
        let (mut view, shuffles) = (view.clone(), shuffles.borrow());
        evaluate_significance(
            conditions,
            plan,
            &shuffles.iter().map_while(Option::as_ref).collect_vec(),
            &mut view.result,
        );
        view
    };
    let on_event = |event| {
        if let JobEvent::Resample(ResamplingEvent::Accuracy { shuffle_index, scores }) = event {
            shuffles.borrow_mut()[shuffle_index] = Some(scores);
            if last_report_time.get().elapsed() > PARTIAL_RESULT_INTERVAL {
                host.send_event(RunEvent::DpcaUpdated(Box::new(build_tested_view())));
                last_report_time.set(Instant::now());
            }
        }
    };
    let create_task =
        |shuffle_indices| ResamplingTask::DecodingAccuracy { shuffle_indices, plan: plan.clone(), lambda };
    let create_jobs =
        |device| create_resampling_jobs(conditions, config.seed, device, host.core_count(), dataset_count, create_task);
    if let Either::Left((result, _)) = select(
        pin!(context.run_jobs(plan.count_refits(config.shuffle_count), create_jobs, on_event)),
        host.wait_for_test_stop(),
    )
    .await
    {
        result?;
    }
    let tested_view = build_tested_view();
    context.link.set("shuffles", tested_view.result.shuffle_count);
    Ok(if tested_view.result.shuffle_count > 0 { tested_view } else { view })
}

/// Returns `result` with the significance test of `saved_result`.
pub fn restore_significance_test(result: DpcaResult, saved_result: &DpcaResult) -> DpcaResult {
    let saved_result = saved_result.clone();
    let mut result = DpcaResult {
        accuracy: saved_result.accuracy,
        is_significant: saved_result.is_significant,
        p_value: saved_result.p_value,
        shuffled_accuracy: saved_result.shuffled_accuracy,
        shuffle_count: saved_result.shuffle_count,
        permutation_counts: saved_result.permutation_counts,
        replicate_column: saved_result.replicate_column,
        min_p_value: saved_result.min_p_value,
        untestable_reasons: saved_result.untestable_reasons,
        ..result
    };
    // Engine 1 marked significance after any number of shuffles.
    if result.shuffle_count < MIN_SHUFFLE_COUNT {
        result.is_significant.values_mut().flatten().for_each(|bin_flags| bin_flags.fill(false));
    }
    result
}

/// Returns the notes on the test in `result`: its replicates, and the groups that cannot become significant.
pub fn describe_significance_test(conditions: &Conditions, result: &DpcaResult) -> Vec<String> {
    if result.shuffle_count == 0 {
        return vec![];
    }
    let mut notes = Vec::from_iter(conditions.describe_untested_conditions());
    if result.permutation_counts.is_empty() && !result.p_value.is_empty() {
        notes.push(format!(
            "This significance test was saved by engine 1, which did not correct p for the groups, bins or replicates. \
             Repeat it with at least {MIN_SHUFFLE_COUNT} shuffles."
        ));
    }
    notes.extend(Some(&result.replicate_column).filter(|name| !name.is_empty()).map(|name| {
        format!(
            "The replicates of the significance test are the levels of {name}, which are assumed to be independent. \
             A factor is permuted within those that have several of its levels, and between the others."
        )
    }));
    let mut groups_by_reason = NamedMap::<Vec<&str>>::new();
    for (group, reason) in &result.untestable_reasons {
        groups_by_reason.entry(reason.clone()).or_default().push(group);
    }
    let describe_groups =
        |(reason, groups): (String, Vec<_>)| format!("No claim of significance about {}: {reason}.", groups.join(", "));
    notes.extend(groups_by_reason.into_iter().map(describe_groups));
    notes
}
