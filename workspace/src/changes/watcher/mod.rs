//! Watches what a sandboxed command changes.
//!
//! The kernel holds each of its calls that could change a file, until a thread here has kept what is at that path. So
//! every change is the command's own, and the cost follows what it changes. If the server dies, no such call goes on,
//! so nothing changes unrecorded.

mod caller;
mod open_paths;

use std::fs;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use protocol::changes::MAX_RECORDED_CHANGES;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use self::caller::Caller;
use self::open_paths::OpenPaths;
use super::Recorder;
use super::disk::{is_covered, join, split};
use crate::command::WatchedCalls;
use crate::command::file_calls::{self, Effect, Named};

/// Of a folder that is renamed.
const MAX_MOVED_PATHS: usize = 10 * MAX_RECORDED_CHANGES;

/// Dropping it ends the watch too.
pub(crate) struct Watcher {
    stop: PipeWriter,
    thread: JoinHandle<()>,
}

impl Watcher {
    /// With the socket that the command has to be started with.
    pub fn start(recorder: Arc<Recorder>) -> io::Result<(Self, OwnedFd)> {
        if !WatchedCalls::are_possible() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let ((stopped, stop), (ours, theirs)) = (io::pipe()?, UnixStream::pair()?);
        let thread = thread::Builder::new().name("watcher".into()).spawn(move || {
            if let Some(Err(error)) = WatchedCalls::receive(ours).map(|calls| serve(&calls, &stopped, &recorder)) {
                recorder.is_incomplete_because(|| format!("Watching the command failed: {error}."));
            }
        })?;
        Ok((Self { stop, thread }, theirs.into()))
    }

    /// Blocks until the last call is recorded.
    pub fn finish(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}

fn serve(calls: &WatchedCalls, stopped: &PipeReader, recorder: &Recorder) -> io::Result<()> {
    let mut open_paths = OpenPaths::default();
    loop {
        let timeout = open_paths.time_to_next_look().and_then(|time| Timespec::try_from(time).ok());
        let mut ready = [PollFd::new(calls, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        if retry_on_intr(|| poll(&mut ready, timeout.as_ref()))? == 0 {
            open_paths.close_finished(recorder, None);
            recorder.journal.lock().mark_alive();
            continue;
        }
        if ready[0].revents().contains(PollFlags::HUP) || !ready[1].revents().is_empty() {
            return Ok(());
        }
        // The kernel reports an error when a signal has cut its own check short.
        if !ready[0].revents().contains(PollFlags::IN) {
            continue;
        }
        let Some(call) = calls.next()? else { continue };
        let caller = Caller::of(&call);
        let Some(effect) = file_calls::effect(caller.number, caller.arguments) else {
            calls.pass_to_reaper(&call)?;
            continue;
        };
        match changed_paths(recorder, &caller, effect) {
            _ if !calls.is_still_held(&call) => continue,
            Ok(paths) => open_paths.add(recorder, caller, paths),
            Err(error) => recorder.is_incomplete_because(|| format!("Not all changes are recorded: {error}.")),
        }
        calls.let_through(&call);
    }
}

/// The paths of the workspace that the call would change, apart from those in ignored folders.
fn changed_paths(recorder: &Recorder, caller: &Caller, effect: Effect) -> io::Result<Vec<String>> {
    let mut paths = Vec::new();
    let mut add = |named: Named, is_folder| {
        paths.extend(caller.resolve(named)?.map(|path| recorded(recorder, &path, is_folder)).transpose()?.flatten());
        io::Result::Ok(())
    };
    match effect {
        Effect::Changes(named) => add(named, false)?,
        Effect::MakesFolder(named) => add(named, true)?,
        Effect::MayChange(named, flags) if file_calls::writes(caller.read_number(flags)?) => add(named, false)?,
        Effect::MayChange(..) => {}
        Effect::Renames { from, to, is_exchange } => {
            let Some((from, to)) = caller.resolve(from)?.zip(caller.resolve(to)?) else { return Ok(paths) };
            for moved in [&from].into_iter().chain(is_exchange.then_some(&to)) {
                for place in [&from, &to] {
                    add_moved(recorder, caller.as_seen(moved), place, &mut paths)?;
                }
            }
        }
    }
    Ok(paths)
}

/// Adds `place`, and the paths that what is in `moved` has below it.
fn add_moved(recorder: &Recorder, moved: PathBuf, place: &Path, paths: &mut Vec<String>) -> io::Result<()> {
    let is_folder = moved.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    let mut pending = Vec::from_iter(recorded(recorder, place, is_folder)?.map(|path| (moved, path, is_folder)));
    while let Some((moved, path, is_folder)) = pending.pop() {
        if paths.len() + pending.len() > MAX_MOVED_PATHS {
            recorder.is_incomplete_because(|| format!("{} holds too many files to record.", place.display()));
            break;
        }
        for entry in is_folder.then(|| fs::read_dir(moved)).into_iter().flatten().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let Some(inner) = entry.file_name().to_str().map(|name| join(&path, name)) else {
                recorder.is_incomplete_because(|| format!("A name in {path} is not UTF-8 text."));
                continue;
            };
            if is_covered(&inner) && !(is_folder && recorder.ignores_folder(&inner)) {
                pending.push((entry.path(), inner, is_folder));
            }
        }
        paths.push(path);
    }
    Ok(())
}

/// The path in the workspace, if changes to it are recorded.
fn recorded(recorder: &Recorder, absolute: &Path, becomes_folder: bool) -> io::Result<Option<String>> {
    let disk = &recorder.workspace.disk;
    let Ok(relative) = absolute.strip_prefix(&disk.root) else { return Ok(None) };
    let path = relative.to_string_lossy();
    if !is_covered(&path) || recorder.ignores_folder(split(&path).0) {
        return Ok(None);
    }
    if relative.to_str().is_none() {
        return Err(io::Error::other(format!("the name {path} is not UTF-8 text")));
    }
    let is_folder = becomes_folder || matches!(disk.stamp(&path), Ok(Some(stamp)) if stamp.file_type().is_dir());
    Ok((!is_folder || !recorder.ignores_folder(&path)).then(|| path.into()))
}
