//! Gives freed memory back to the system.

/// glibc keeps what a busy spell has freed, unless it is asked. That takes milliseconds, so it is for quiet moments.
pub(crate) fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "malloc_trim takes no pointer, and locks the heaps that it walks")]
    tokio::task::spawn_blocking(|| unsafe { libc::malloc_trim(0) });
}
