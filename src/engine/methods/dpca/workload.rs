//! Selects the device for dPCA's refits, by timing a few of them.

use unbraid_analysis::linear::{Conditions, DpcaModel, ResamplingTask, TestPlan};
use unbraid_api::device::Device;
use unbraid_core::Result;
use web_time::Instant;

use super::{
    jobs::{compute_batch_size, create_resampling_jobs},
    lambda_search::{GRID_SIZE, compute_lambda, count_repeats},
};
use crate::{
    context::RunContext,
    host::Host,
    timing::{Phase, Timing},
};

const TIMING_DURATION_MS: f64 = 100.0;
/// The refits of one job share some work, such as the moments, which would dominate a timing of fewer.
const MIN_TIMED_REFIT_COUNT: usize = 4;
/// A timing has at most one refit for this many of its task.
const REFITS_PER_TIMED_REFIT: usize = 10;

#[derive(Clone, Copy)]
pub enum RefitTask<'a> {
    /// A refit is one λ of one repeat. The payload is the component count of each group.
    LambdaSearch(&'a [usize]),
    SignificanceTest {
        plan: &'a TestPlan,
        shuffle_count: usize,
    },
}

/// Selects the device for all `tasks`.
pub async fn select_refit_device(
    context: &mut RunContext<'_>,
    requested_device: Option<Device>,
    model: &DpcaModel,
    tasks: &[RefitTask<'_>],
) {
    let (host, folds, conditions) = (context.host, context.fold_workload, &model.conditions);
    let list_phases = |device| {
        let mut phases = Vec::new();
        for &task in tasks {
            let refits = Refits { host, model, task, device };
            let ([part_count, part_size], value_count) =
                (task.count_refits(conditions), conditions.trials.matrix.nonzero_count());
            let job_count = if device == Device::Cpu { host.count_parallel_jobs(value_count) } else { 1 };
            phases.push(refits.to_phase(1, part_count.div_ceil(job_count) * part_size));
            // A fold repeats the search on one thread, and has no significance test.
            if let RefitTask::LambdaSearch(_) = task {
                phases.push(refits.to_phase(folds.count_rounds(device), part_count * part_size));
            }
        }
        phases
    };
    context.select_device(requested_device, conditions.value_count(), &list_phases).await;
}

impl RefitTask<'_> {
    /// Returns the number of repeats or shuffles, which can run in parallel, and the mean number of refits in each.
    fn count_refits(self, conditions: &Conditions) -> [usize; 2] {
        match self {
            Self::LambdaSearch(_) => [count_repeats(conditions), GRID_SIZE as usize],
            Self::SignificanceTest { plan, shuffle_count } => {
                [shuffle_count + 1, plan.count_refits(shuffle_count).div_ceil(shuffle_count + 1)]
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Refits<'a> {
    host: &'a dyn Host,
    model: &'a DpcaModel,
    task: RefitTask<'a>,
    device: Device,
}

impl<'a> Refits<'a> {
    fn to_phase(self, round_count: usize, step_count: usize) -> Phase<'a> {
        let Conditions { design, trials, noise_model, .. } = &self.model.conditions;
        let (task_name, component_count) = match self.task {
            RefitTask::LambdaSearch(component_counts) => ("LambdaSearch", component_counts.iter().sum()),
            RefitTask::SignificanceTest { .. } => ("SignificanceTest", 0),
        };
        let (row_count, group_count) = (trials.matrix.row_count(), design.groups.len());
        let sizes = [design.point_count(), trials.feature_count, row_count, group_count, component_count];
        Phase {
            shape: format!("{task_name} {noise_model:?} {sizes:?}"),
            round_count,
            step_count,
            measure_timing: Box::new(move || Box::pin(self.measure_timing())),
        }
    }

    /// The setup is a job of one refit, which also starts the device. Its duration sets the size of the timed job.
    async fn measure_timing(self) -> Result<Timing> {
        let conditions = &self.model.conditions;
        let [part_count, part_size] = self.task.count_refits(conditions);
        let max_refit_count = part_size.min((part_count * part_size).div_ceil(REFITS_PER_TIMED_REFIT));
        let batch_size = match self.task {
            RefitTask::LambdaSearch(_) => 1,
            RefitTask::SignificanceTest { .. } => compute_batch_size(conditions, self.device),
        };
        let setup_ms = self.measure_job_ms(1).await?;
        let refit_count = ((TIMING_DURATION_MS / setup_ms) as usize).max(MIN_TIMED_REFIT_COUNT).max(batch_size);
        let refit_count = refit_count.min(max_refit_count);
        Ok(Timing { setup_ms, step_ms: self.measure_job_ms(refit_count).await? / refit_count as f64 })
    }

    /// Returns the duration of one job of `refit_count` refits, whose results are discarded.
    async fn measure_job_ms(self, refit_count: usize) -> Result<f64> {
        let create_task = |indices| match self.task {
            RefitTask::LambdaSearch(component_counts) => {
                // The cost depends on λ, so the values are evenly spaced in the grid.
                let get_exponent = |index| (2 * index as i32 + 1) * GRID_SIZE / (2 * refit_count as i32);
                ResamplingTask::LambdaSearch {
                    repeat_indices: indices,
                    lambdas: (0..refit_count).map(get_exponent).map(compute_lambda).collect(),
                    component_counts: component_counts.to_vec(),
                }
            }
            RefitTask::SignificanceTest { plan, .. } => {
                let mut plan = plan.clone();
                (plan.split_count, plan.statistic_split_count) = (refit_count, refit_count);
                ResamplingTask::DecodingAccuracy { shuffle_indices: indices, plan, lambda: self.model.default_lambda() }
            }
        };
        let jobs = create_resampling_jobs(&self.model.conditions, 0, self.device, 1, 1, create_task);
        let start_time = Instant::now();
        self.host.run_jobs(jobs, self.device, &|_| ()).await?;
        Ok(1e3 * start_time.elapsed().as_secs_f64())
    }
}
