//! Whether anybody is using the server, so that one in the background knows when to exit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

/// How often a run is looked at while no client is there. Nothing announces the end of the last one.
const RUN_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// Counts the open sockets and requests.
#[derive(Clone, Default)]
pub struct Activity(Arc<watch::Sender<usize>>);

/// Counts for as long as it is kept.
pub struct ActivityGuard(Activity);

impl Activity {
    pub fn enter(&self) -> ActivityGuard {
        self.0.send_modify(|count| *count += 1);
        ActivityGuard(self.clone())
    }

    pub fn count(&self) -> usize {
        *self.0.borrow()
    }

    /// Returns once there has been no client and no run for `idle`.
    pub async fn until_idle(&self, idle: Duration, has_runs: impl Fn() -> bool) {
        let mut count = self.0.subscribe();
        loop {
            _ = count.wait_for(|count| *count == 0).await;
            if has_runs() {
                tokio::time::sleep(RUN_CHECK_INTERVAL).await;
            } else if tokio::time::timeout(idle, count.changed()).await.is_err() && !has_runs() {
                return;
            }
        }
    }
}

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_idle_time_counts_from_the_end_of_the_last_client_or_run() {
        let minutes = |count: u64| Duration::from_secs(60 * count);
        for (client_stays, run_lasts, expected) in [(0, 0, 30), (100, 5, 130), (5, 100, 130)] {
            let (activity, start) = (Activity::default(), Instant::now());
            let client = activity.enter();
            let leave = async {
                sleep(minutes(client_stays)).await;
                drop(client);
            };
            tokio::join!(leave, activity.until_idle(minutes(30), || start.elapsed() < minutes(run_lasts)));
            assert_eq!(start.elapsed().as_secs() / 60, expected);
        }
    }
}
