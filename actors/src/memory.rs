//! Gives freed memory back to the system.

use std::time::Duration;
use std::{fs, io, thread};

/// Counted from the unloading of the last tree, which had rested for 5 s. Tokio ends a blocking thread after 10 s at
/// rest, and until then the allocator's cache for that thread pins pages all over the heap.
pub(crate) const GIVE_BACK_AFTER: Duration = Duration::from_secs(6);

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// In pages. Less growth is not worth the pause.
const SMALLEST_BURST: usize = 256;

/// Starts a thread that gives back what a burst of work has left behind, as soon as the process has stopped growing.
/// Otherwise a server that never rests would keep its peak.
pub fn give_back_after_bursts() -> io::Result<()> {
    let Some(first) = resident_pages() else { return Ok(()) };
    let watch = move || {
        let (mut least, mut before) = (first, first);
        loop {
            thread::sleep(CHECK_EVERY);
            let (now, burst) = (resident_pages().unwrap_or(before), SMALLEST_BURST.max(least / 32));
            if now > least + burst && now < before + burst / 4 {
                give_back();
                least = resident_pages().unwrap_or(now);
            }
            (least, before) = (least.min(now), now);
        }
    };
    thread::Builder::new().name("memory".into()).spawn(watch).map(drop)
}

/// Only Linux has this file.
fn resident_pages() -> Option<usize> {
    fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()
}

/// glibc keeps what a busy spell has freed, unless it is asked. That takes milliseconds, so it is for quiet moments.
pub(crate) fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "malloc_trim takes no pointer, and locks the heaps that it walks")]
    unsafe {
        libc::malloc_trim(0);
    }
}
