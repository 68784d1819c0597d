//! Shares a search's work among the cores.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

const MAX_THREADS: usize = 8;

/// Calls `work` on at most that many threads at once, this one among them, and waits for them all.
pub(super) fn on_threads(at_most: usize, work: impl Fn() + Sync) {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    thread::scope(|scope| {
        for _ in 1..at_most.min(*CORES).min(MAX_THREADS) {
            // If the system has no thread to spare, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, &work);
        }
        work();
    });
}
