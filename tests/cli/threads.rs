//! Jobs run concurrently and are canceled together, and results do not depend on the number of threads.

use std::{
    cell::RefCell,
    sync::{
        Arc, Barrier,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    time::Duration,
};

use futures::{FutureExt, executor::block_on};
use unbraid_core::{
    Error, Result,
    progress::{CallbackSink, JobUpdate, ProgressSink},
};

use crate::{
    job_threads::run_on_threads,
    support::{get_string, parse_report, run_engine},
    workspace::{SMALL_VAE, Workspace},
};

const TIMEOUT: Duration = Duration::from_secs(60);

enum MockJob {
    /// Waits for the other jobs of the barrier, and sends its index.
    Wait(Arc<Barrier>, usize),
    /// Sends one message when it starts, and ends only when it is dropped.
    Loop(Sender<()>),
    Fail,
    Panic,
}

async fn run_mock_job(job: MockJob, sink: &CallbackSink<'_, usize>) -> Result<()> {
    match job {
        MockJob::Wait(barrier, index) => {
            barrier.wait();
            sink.yield_now().await;
            sink.send_event(index);
            Ok(())
        }
        MockJob::Loop(sender) => {
            sender.send(()).unwrap();
            loop {
                sink.yield_now().await;
            }
        }
        MockJob::Fail => Err(Error::Data("mock error".into())),
        MockJob::Panic => panic!("mock panic"),
    }
}

#[test]
fn jobs_run_concurrently_and_deliver_every_event() {
    let (barrier, indices) = (Arc::new(Barrier::new(3)), RefCell::new(Vec::new()));
    let jobs = (0..6).map(|index| MockJob::Wait(barrier.clone(), index)).collect();
    let on_update = |update| {
        if let JobUpdate::Event(index) = update {
            indices.borrow_mut().push(index);
        }
    };
    block_on(run_on_threads(jobs, 3, run_mock_job, &on_update)).unwrap();
    indices.borrow_mut().sort();
    assert_eq!(indices.into_inner(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn first_error_cancels_the_other_jobs() {
    let (sender, receiver) = mpsc::channel();
    let result = block_on(run_on_threads(vec![MockJob::Loop(sender), MockJob::Fail], 2, run_mock_job, &drop));
    assert_eq!(result, Err(Error::Data("mock error".into())));
    let channel_error = std::iter::repeat_with(|| receiver.recv_timeout(TIMEOUT)).find_map(Result::err);
    assert_eq!(channel_error, Some(RecvTimeoutError::Disconnected));
}

#[test]
fn dropping_the_future_cancels_the_running_job_and_starts_no_other() {
    let (sender, receiver) = mpsc::channel();
    let jobs = vec![MockJob::Loop(sender.clone()), MockJob::Loop(sender)];
    let mut future = run_on_threads(jobs, 1, run_mock_job, &drop).boxed_local();
    assert_eq!(future.as_mut().now_or_never(), None);
    assert_eq!(receiver.recv_timeout(TIMEOUT), Ok(()));
    drop(future);
    assert_eq!(receiver.recv_timeout(TIMEOUT), Err(RecvTimeoutError::Disconnected));
}

#[test]
fn panic_in_a_job_is_an_error() {
    let result = block_on(run_on_threads(vec![MockJob::Panic], 1, run_mock_job, &drop));
    assert!(matches!(result, Err(Error::WorkerCrashed(_))), "{result:?}");
}

#[test]
fn results_equal_those_of_one_thread() {
    let workspace = Workspace::new();
    for link in [
        format!("subset=600&genes=40&{SMALL_VAE}&beta=1,4&restarts=2"),
        format!("subset=300&genes=40&{SMALL_VAE}&hold.condition=stim&from.condition=ctrl&cross-validate=cell_type"),
        "data=memory&window=0,2&shuffles=4&splits=2".into(),
    ] {
        let result = run_engine(&link, &[]).unwrap();
        let expected_report = parse_report(&result);
        for thread_count in ["1", "3"] {
            let report = workspace.expect_json(&["run", &link, "--threads", thread_count]);
            assert_eq!(get_string(&report, "/fingerprint"), result.fingerprint, "{link}");
            assert_eq!(report["references"], expected_report["references"], "{link}");
        }
    }
}
