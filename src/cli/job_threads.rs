//! Runs jobs on their own threads, and delivers their updates on the calling thread.
//!
//! The threads are not rayon's: one of those that waits in a job's parallel loop could start another job, and the
//! first would be suspended until that one ends.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex},
    task::Poll,
    thread,
};

use futures::{
    FutureExt, StreamExt,
    channel::mpsc::{self, UnboundedSender},
    executor::block_on,
    future::LocalBoxFuture,
};
use unbraid_core::{
    Error, Result,
    progress::{CallbackSink, JobUpdate},
};

enum Message<E> {
    Update(JobUpdate<E>),
    /// The last message of a thread, unless it panics.
    Finished(Result<()>),
}

/// Calls `run_job` with each of `jobs`, on at most `thread_count` threads. The first error, or dropping the future,
/// cancels each running job at its next yield, and starts no other.
pub async fn run_on_threads<J: Send + 'static, E: Send + 'static>(
    jobs: Vec<J>,
    thread_count: usize,
    run_job: impl AsyncFn(J, &CallbackSink<'_, E>) -> Result<()> + Copy + Send + 'static,
    on_update: &dyn Fn(JobUpdate<E>),
) -> Result<()> {
    let mut running_count = thread_count.min(jobs.len());
    let (queue, (sender, mut receiver)) = (Arc::new(Mutex::new(jobs.into_iter())), mpsc::unbounded());
    for sender in std::iter::repeat_n(sender, running_count) {
        let queue = queue.clone();
        let take_job = move || queue.lock().ok()?.next();
        (thread::Builder::new().spawn(move || drain_queue(take_job, run_job, &sender)))
            .map_err(|error| Error::WorkerCrashed(format!("a thread could not be started: {error}")))?;
    }
    while running_count > 0 {
        match receiver.next().await.ok_or_else(|| Error::WorkerCrashed("a job's thread panicked".into()))? {
            Message::Update(update) => on_update(update),
            Message::Finished(result) => {
                result?;
                running_count -= 1;
            }
        }
    }
    Ok(())
}

/// Runs jobs until there are none, one fails, or the receiver of `sender` is dropped.
fn drain_queue<J, E>(
    take_job: impl Fn() -> Option<J>,
    run_job: impl AsyncFn(J, &CallbackSink<'_, E>) -> Result<()>,
    sender: &UnboundedSender<Message<E>>,
) {
    let sink = CallbackSink::new(|update| _ = sender.unbounded_send(Message::Update(update)), yield_once);
    let result = std::iter::from_fn(take_job).try_for_each(|job| {
        let mut job_future = pin!(run_job(job, &sink));
        block_on(poll_fn(|context| match sender.is_closed() {
            true => Poll::Ready(Err(Error::Canceled)),
            false => job_future.as_mut().poll(context),
        }))
    });
    _ = sender.unbounded_send(Message::Finished(result));
}

/// Returns control to the executor once, which lets `drain_queue` check for cancellation.
fn yield_once() -> LocalBoxFuture<'static, ()> {
    let mut has_yielded = false;
    let future = poll_fn(move |context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    });
    future.boxed_local()
}
