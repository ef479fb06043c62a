//! Every task of the host is started here, so that a panic in one is logged and leaves no part of the host dead.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use drover_protocol::{Code, Error, Result};
use futures_util::FutureExt;
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::Instant;
use tracing::{Instrument, Span};

const FIRST_RESTART_DELAY: Duration = Duration::from_millis(100);
const LONGEST_RESTART_DELAY: Duration = Duration::from_secs(30);

/// Runs a background task until it returns. After a panic it is started again, later each time that it keeps failing.
pub fn supervise<Task: Future<Output = ()>>(span: Span, mut start: impl FnMut() -> Task + 'static) -> AbortHandle {
    let supervisor = async move {
        let mut delay = FIRST_RESTART_DELAY;
        loop {
            let started_at = Instant::now();
            if AssertUnwindSafe(start()).catch_unwind().await.is_ok() {
                return;
            }
            if started_at.elapsed() > LONGEST_RESTART_DELAY {
                delay = FIRST_RESTART_DELAY;
            }
            tracing::error!("this task has panicked, and starts again in {} ms", delay.as_millis());
            tokio::time::sleep(delay).await;
            delay = LONGEST_RESTART_DELAY.min(delay * 2);
        }
    };
    tokio::task::spawn_local(supervisor.instrument(span)).abort_handle()
}

/// Runs `work` once, in the current span. It goes on if the handle is dropped.
pub fn spawn<T: 'static>(work: impl Future<Output = T> + 'static) -> JoinHandle<T> {
    tokio::task::spawn_local(work.in_current_span())
}

/// Turns a panic into an error, for work whose outcome somebody waits for. The panic hook has logged the details.
pub async fn catch_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
        Err(Error::new(Code::Io, "the host hit a bug while it did that, so it may be half done")
            .hint("drover logs shows the details, and drover doctor --bundle FILE packs them for a bug report"))
    })
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;
    use tokio::task::LocalSet;

    use super::*;

    #[tokio::test]
    async fn a_task_is_started_again_after_a_panic_and_not_after_it_returns() {
        let (sender, mut starts) = mpsc::unbounded_channel();
        let mut count = 0;
        let start = move || {
            count += 1;
            sender.send(count).unwrap();
            async move { assert!(count >= 3) }
        };
        let watch = async {
            supervise(Span::none(), start);
            let mut seen = Vec::new();
            // The channel closes when the supervisor ends.
            while let Some(count) = starts.recv().await {
                seen.push(count);
            }
            seen
        };
        assert_eq!(LocalSet::new().run_until(watch).await, [1, 2, 3]);
    }

    #[tokio::test]
    async fn whoever_waits_for_work_that_panics_gets_an_error() {
        let outcome: Result<()> = catch_panic(async { panic!("a bug") }).await;
        assert!(outcome.unwrap_err().hint.unwrap().contains("drover logs"));
    }
}
