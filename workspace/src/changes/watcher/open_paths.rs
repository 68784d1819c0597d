//! The paths that a command is changing, each until the command has let go of it.
//!
//! A path's new version is taken as soon as that is so, and not when the command ends. So what someone else does to
//! the file afterwards is not the command's.

use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use rustix::fs::FileType;

use super::caller::Caller;
use crate::changes::Recorder;
use crate::changes::disk::{Disk, open_file, split};
use crate::changes::recorder::HEARTBEAT;

/// How soon a call that was let go is looked after, if no other follows.
const FIRST_LOOK: Duration = Duration::from_millis(2);
/// After this many times, each wait is twice the last. So a log that grows is not copied for each line.
const PROMPT_TIMES: u32 = 3;
const QUICK_SUCCESSION: Duration = Duration::from_secs(1);
const MAX_REMEMBERED_PATHS: usize = 100_000;
/// libc lacks it.
const F_SETSIG: i32 = 10;

#[derive(Default)]
pub(super) struct OpenPaths {
    paths: HashMap<String, OpenPath>,
    /// The id of each thread's latest call.
    latest: HashMap<u32, u64>,
    /// How often each path has been closed in quick succession, and when last.
    times_closed: HashMap<String, (u32, Instant)>,
}

struct OpenPath {
    /// Calls that name it and may not have returned.
    callers: Vec<Caller>,
    /// How often it was found still in use.
    looks: u32,
    next_look: Instant,
}

impl OpenPaths {
    /// Before a held call goes on, which is about to change `paths`.
    pub fn add(&mut self, recorder: &Recorder, caller: Caller, paths: Vec<String>) {
        if !paths.is_empty() || self.latest.contains_key(&caller.thread) {
            self.latest.insert(caller.thread, caller.id);
        }
        let mut new = Vec::new();
        for path in paths {
            match self.paths.get_mut(&path) {
                Some(open) => {
                    open.callers.retain(|earlier| earlier.thread != caller.thread);
                    open.callers.push(caller);
                }
                None => new.push(path),
            }
        }
        self.close_finished(recorder, Some(caller.id));
        for path in new.into_iter().filter(|path| recorder.open(path)) {
            let next_look = Instant::now() + wait_after(self.recent_closes(&path));
            self.paths.insert(path, OpenPath { callers: vec![caller], looks: 0, next_look });
        }
        if self.paths.is_empty() {
            self.latest.clear();
        }
    }

    /// A file that has been left alone for a while starts afresh, as under a formatter that runs at each save.
    fn recent_closes(&mut self, path: &str) -> u32 {
        let Some((times, last)) = self.times_closed.get_mut(path) else { return 0 };
        if last.elapsed() > QUICK_SUCCESSION {
            *times = 0;
        }
        *times
    }

    /// None while the command has no path open.
    pub fn time_to_next_look(&self) -> Option<Duration> {
        let next = self.paths.values().map(|open| open.next_look).min()?;
        Some(next.saturating_duration_since(Instant::now()).clamp(FIRST_LOOK, HEARTBEAT))
    }

    /// `held` is the id of a call that has not yet gone on.
    pub fn close_finished(&mut self, recorder: &Recorder, held: Option<u64>) {
        let (now, mut returned) = (Instant::now(), HashMap::new());
        let mut has_returned = |caller: &Caller| {
            self.latest.get(&caller.thread).is_some_and(|latest| *latest != caller.id)
                || *returned.entry(caller.id).or_insert_with(|| caller.is_known_to_have_returned())
        };
        let finished = self.paths.extract_if(|path, open| {
            if now < open.next_look || open.callers.last().map(|caller| caller.id).is_some_and(|id| held == Some(id)) {
                return false;
            }
            open.callers.retain(|caller| !has_returned(caller));
            open.looks += 1;
            open.next_look = now + wait_after(open.looks).min(HEARTBEAT);
            open.callers.is_empty() && !may_be_open_for_writing(&recorder.workspace.disk, path)
        });
        let mut finished: Vec<_> = finished.map(|(path, _)| path).collect();
        finished.sort_unstable();
        if self.times_closed.len() > MAX_REMEMBERED_PATHS {
            self.times_closed.clear();
        }
        for path in finished {
            recorder.close(&path);
            self.times_closed.entry(path).and_modify(|closed| *closed = (closed.0 + 1, now)).or_insert((1, now));
        }
    }
}

fn wait_after(times: u32) -> Duration {
    times.checked_sub(PROMPT_TIMES).map_or(Duration::ZERO, |more| Duration::from_millis(1 << more.min(30)))
}

/// The kernel grants a lease for reading only on a file that nobody has open for writing, or mapped.
#[expect(unsafe_code, reason = "no safe wrapper has leases")]
fn may_be_open_for_writing(disk: &Disk, path: &str) -> bool {
    if !matches!(disk.stamp(path), Ok(Some(stamp)) if stamp.file_type() == FileType::RegularFile) {
        return false;
    }
    let (parent, name) = split(path);
    let Ok(file) = disk.folder(parent).and_then(|folder| open_file(folder, name)) else { return true };
    // SAFETY: these requests take no pointer.
    let request = |request, value: i32| unsafe { libc::fcntl(file.as_raw_fd(), request, value) } == 0;
    // Whoever opens the file during the lease signals its holder. The default, `SIGIO`, would end this process.
    !(request(F_SETSIG, libc::SIGURG)
        && request(libc::F_SETLEASE, libc::F_RDLCK)
        && request(libc::F_SETLEASE, libc::F_UNLCK))
}
