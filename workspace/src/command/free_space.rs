//! Notices a command that fills the disk of the server's data, before the store runs out of room.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::fs::fstatvfs;
use rustix::process::{Pid, Resource, Rlimit, getpid, getrlimit, setrlimit};

use super::descendants;

/// The kernel sends no event for free space, so it is measured again before a writer this fast could use it up.
const FASTEST_WRITER_BYTES_PER_SECOND: f64 = 4e9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);

/// The disk is that of the reaper's standard error, the data folder's lock file.
pub(super) struct FreeSpace {
    /// 0 turns the check off.
    min_bytes: u64,
    works_on_the_disk: bool,
    at_start: u64,
}

impl FreeSpace {
    /// In a sandbox it also limits the size of a file, since one `fallocate` is quicker than any check.
    pub fn guard(min_bytes: u64, folder: &Path, is_sandboxed: bool) -> Self {
        let disk = disk();
        let works_on_the_disk = folder.metadata().is_ok_and(|folder| Some(folder.dev()) == disk);
        let at_start = free_bytes();
        if min_bytes > 0 && is_sandboxed && works_on_the_disk {
            let (limit, largest) = (getrlimit(Resource::Fsize), at_start - min_bytes.min(at_start) / 2);
            let current = Some(limit.current.map_or(largest, |current| current.min(largest)));
            let _ = setrlimit(Resource::Fsize, Rlimit { current, ..limit });
        }
        Self { min_bytes, works_on_the_disk, at_start }
    }

    /// A command that only reads, waits or deletes goes on, so that room can be made.
    pub async fn until_command_fills_the_disk(self) {
        if self.min_bytes == 0 {
            return std::future::pending().await;
        }
        let (mut free, mut written) = (self.at_start, None);
        loop {
            let spare = free.saturating_sub(self.min_bytes) as f64;
            let pause = Duration::from_secs_f64(spare / FASTEST_WRITER_BYTES_PER_SECOND);
            tokio::time::sleep(pause.max(SHORTEST_PAUSE)).await;
            let before = std::mem::replace(&mut free, free_bytes());
            if free >= self.min_bytes || free >= before {
                continue;
            }
            let processes = descendants::below(getpid());
            let now = processes.iter().chain([&getpid()]).filter_map(|process| bytes_written(*process)).sum::<u64>();
            let has_written = written.replace(now).is_some_and(|earlier| now > earlier);
            if (self.works_on_the_disk && has_written) || processes.into_iter().any(has_file_open_for_writing) {
                return;
            }
        }
    }
}

fn disk() -> Option<u64> {
    Some(File::from(io::stderr().as_fd().try_clone_to_owned().ok()?).metadata().ok()?.dev())
}

fn free_bytes() -> u64 {
    fstatvfs(io::stderr()).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// To any disk, with those of the children that it has collected.
fn bytes_written(process: Pid) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{}/io", process.as_raw_pid())).ok()?;
    counts.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok())
}

/// The mode of a descriptor's link says how it was opened.
fn has_file_open_for_writing(process: Pid) -> bool {
    fs::read_dir(format!("/proc/{}/fd", process.as_raw_pid())).into_iter().flatten().flatten().any(|link| {
        link.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
            && fs::metadata(link.path()).is_ok_and(|file| file.is_file() && Some(file.dev()) == disk())
    })
}
