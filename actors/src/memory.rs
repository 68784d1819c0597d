//! Gives freed memory back to the system.

use std::time::Duration;

/// Counted from the unloading of the last tree, which had rested for 5 s. Tokio ends a blocking thread after 10 s at
/// rest, and until then the allocator's cache for that thread pins pages all over the heap.
pub(crate) const GIVE_BACK_AFTER: Duration = Duration::from_secs(6);

/// glibc keeps what a busy spell has freed, unless it is asked. That takes milliseconds, so it is for quiet moments.
pub(crate) fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "malloc_trim takes no pointer, and locks the heaps that it walks")]
    unsafe {
        libc::malloc_trim(0);
    }
}
