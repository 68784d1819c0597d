//! Records one call's changes, with the content before and after each.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use entity::file_change::{FileVersion, Versions};
use parking_lot::{Mutex, MutexGuard};
use protocol::ToolOutput;
use protocol::changes::RecordedChange;
use serde_json::Value;

use super::attribution::{Hold, SharedJournal};
use super::disk::{Found, ancestors, is_covered, split};
use super::ignored::{IgnoreRules, RULES_FILE};
use super::journal::{Journal, Line};
use super::{Workspace, describe, locks};

/// How often a running command notes that it is alive.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
/// Files past the limit of the record are counted up to this many.
const MAX_COUNTED_PATHS: usize = 1_000_000;

/// Every method blocks.
pub(crate) struct Recorder {
    pub(super) workspace: Workspace,
    pub(super) journal: SharedJournal,
    /// Locked before the attribution and the journal.
    state: Mutex<State>,
}

struct State {
    rules: IgnoreRules,
    holds: HashMap<String, Hold>,
    /// Paths that were about to change when the record had no more room, and whether something was there.
    unrecorded: HashMap<String, bool>,
    /// While snapshots serve. Dropping it ends the heartbeat.
    unwatched: Option<mpsc::Sender<()>>,
}

/// A file's lock. What happens to the file while it is held is recorded.
pub(crate) struct FileLock<'a> {
    recorder: &'a Recorder,
    paths: Vec<String>,
    _locks: Vec<MutexGuard<'static, ()>>,
}

impl Drop for FileLock<'_> {
    fn drop(&mut self) {
        for path in &self.paths {
            self.recorder.close(path);
        }
    }
}

impl Recorder {
    pub(super) fn new(workspace: Workspace, call: &str) -> Self {
        let journal = Journal::new(workspace.tree_folder.clone(), call, workspace.head());
        let state =
            State { rules: workspace.rules(), holds: HashMap::new(), unrecorded: HashMap::new(), unwatched: None };
        Self { workspace, journal: Arc::new(Mutex::new(journal)), state: Mutex::new(state) }
    }

    /// For a file tool, which may also make the file's folders. `path` is relative, with no link in it.
    pub fn lock(&self, path: &Path) -> FileLock<'_> {
        let _locks = locks::lock(&self.workspace.disk.root, [path]);
        let mut paths = Vec::new();
        match path.to_str() {
            Some(path) if is_covered(path) => {
                let is_missing = |folder: &&str| matches!(self.workspace.disk.stamp(folder), Ok(None));
                paths.extend(ancestors(path).filter(is_missing).chain([path]).map(String::from));
            }
            Some(_) => {}
            None => self.is_incomplete_because(|| format!("The name {} is not UTF-8 text.", path.display())),
        }
        for path in &paths {
            self.open(path);
        }
        FileLock { recorder: self, paths, _locks }
    }

    /// For a command that cannot be watched, before it starts.
    pub fn use_snapshots(&self) {
        let mut state = self.state.lock();
        let Workspace { attribution, disk, .. } = &self.workspace;
        attribution.lock().begin_unwatched(&self.journal, disk, self.workspace.rules());
        let ((sender, ended), journal) = (mpsc::channel(), self.journal.clone());
        state.unwatched = Some(sender);
        // Without it, more of what is recovered after a crash is uncertain.
        let _ = thread::Builder::new().name("heartbeat".into()).spawn(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
                journal.lock().mark_alive();
            }
        });
    }

    /// Puts the changes of a call that has ended in its result.
    pub fn finish(&self, output: &mut ToolOutput) {
        self.end();
        (output.changes, output.record) = describe::call_changes(&mut self.journal.lock());
        if let Some(reason) = &output.record.incomplete
            && let Ok(Value::Object(mut result)) = serde_json::from_str(&output.text)
        {
            result.insert("changes_not_recorded".into(), reason.as_str().into());
            output.text = Value::Object(result).to_string();
        }
    }

    pub(super) fn is_incomplete_because(&self, reason: impl FnOnce() -> String) {
        self.journal.lock().is_incomplete_because(reason);
    }

    #[cfg(target_os = "linux")]
    pub(super) fn ignores_folder(&self, path: &str) -> bool {
        self.state.lock().rules.ignores_folder(path)
    }

    /// Keeps what is at a path that is about to change. Whether the path is now open, until [`Self::close`].
    pub(super) fn open(&self, path: &str) -> bool {
        let (mut state, disk) = (self.state.lock(), &self.workspace.disk);
        if state.holds.contains_key(path) {
            return true;
        }
        if state.unrecorded.contains_key(path) {
            return false;
        }
        if !self.journal.lock().has_room_for(path, true) {
            let is_new = matches!(disk.stamp(path), Ok(None));
            if !self.journal.lock().has_room_for(path, is_new) {
                if state.unrecorded.len() < MAX_COUNTED_PATHS {
                    state.unrecorded.insert(path.into(), !is_new);
                }
                return false;
            }
        }
        let hold = Hold::new(&self.workspace.attribution, disk, path);
        let Some(before) = self.read_and_keep(path) else { return false };
        let is_ignored = state.rules.ignores_file(path);
        let versions = Versions { after: before.clone(), before, is_uncertain: false, is_ignored };
        self.journal.lock().add(Line::Opened(RecordedChange { path: path.into(), versions }));
        state.holds.insert(path.into(), hold);
        true
    }

    /// Records what has become of an open path.
    pub(super) fn close(&self, path: &str) {
        let mut state = self.state.lock();
        let Some(hold) = state.holds.remove(path) else { return };
        let after = self.read_and_keep(path);
        let mut journal = self.journal.lock();
        if let Some(opened) = journal.open.get(path).cloned() {
            let versions =
                Versions { after: after.unwrap_or(opened.after), is_uncertain: hold.is_contested(), ..opened };
            journal.add(Line::Closed(RecordedChange { path: path.into(), versions }));
        }
        // The hold takes the attribution's lock when it is dropped.
        drop(journal);
        if split(path).1 == RULES_FILE {
            state.rules.forget();
        }
    }

    fn read_and_keep(&self, path: &str) -> Option<FileVersion> {
        match self.workspace.disk.read(path) {
            Ok(Found { version, content, .. }) => {
                self.journal.lock().keep(path, &version, &content);
                Some(version)
            }
            // No such file can be made.
            Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => None,
            Err(error) => {
                self.is_incomplete_because(|| {
                    format!("Changes to {path} are not recorded, as it cannot be read: {error}.")
                });
                None
            }
        }
    }

    /// For when nothing of the call is working any more. Safe to repeat.
    fn end(&self) {
        let open: Vec<_> = self.journal.lock().open.keys().cloned().collect();
        for path in open {
            self.close(&path);
        }
        let mut state = self.state.lock();
        if state.unwatched.take().is_some() {
            self.workspace.attribution.lock().end_unwatched(&self.journal, &self.workspace.disk);
        }
        let unrecorded = std::mem::take(&mut state.unrecorded);
        let folders: HashSet<_> = unrecorded.keys().map(|path| split(path).0).collect();
        let has_changed = |(path, existed): &(&String, &bool)| {
            !folders.contains(path.as_str()) && (**existed || matches!(self.workspace.disk.stamp(path), Ok(Some(_))))
        };
        match unrecorded.iter().filter(has_changed).count() {
            0 => {}
            count => self.journal.lock().add(Line::LeftOut(count as u64)),
        }
    }
}

/// A call that is abandoned must not go on collecting others' changes.
impl Drop for Recorder {
    fn drop(&mut self) {
        self.end();
    }
}
