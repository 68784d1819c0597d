//! Faults around the server. Each must give a clear error or be recovered from.

mod floods;
#[cfg(target_os = "linux")]
mod full_disk;
