//! What one call has changed so far, in memory and in a file from which it can be recovered after a crash.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use entity::file_change::{FileVersion, Versions};
use protocol::changes::{MAX_RECORDED_CHANGES, Record, RecordedChange};
use serde::{Deserialize, Serialize};

use super::contents::{Contents, hash};
use super::syncs::Syncs;

/// With the patches, a call's result fits in one frame from an executor.
const MAX_RECORD_BYTES: usize = 5 << 20;
const MAX_FILE_BYTES: usize = 64 << 20;
/// How much content a call keeps before the versions that it has since replaced are removed.
const MAX_UNSWEPT_BYTES: usize = 256 << 20;

pub(super) struct Journal {
    pub contents: Contents,
    name: String,
    /// Made at the first change, so that a call that changes nothing leaves nothing.
    file: Option<File>,
    file_bytes: usize,
    head: Option<String>,
    /// The paths that the call may be changing just now, with what was there before.
    pub open: BTreeMap<String, Versions>,
    /// By their order.
    changes: BTreeMap<u64, RecordedChange>,
    /// The number of each path's latest change.
    latest: HashMap<String, u64>,
    next_number: u64,
    incomplete: Option<String>,
    left_out: u64,
    pub snapshot: Option<SnapshotMark>,
    /// The paths that others are changing just now, in which the snapshot is behind.
    pub held: HashSet<String>,
}

/// The snapshot against which a command's further changes are found.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct SnapshotMark {
    pub length: u64,
    /// Another command that cannot be watched runs too.
    pub is_shared: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Line {
    Head(Option<String>),
    Opened(RecordedChange),
    Closed(RecordedChange),
    Snapshot(Option<SnapshotMark>),
    Held(String),
    Released(String),
    Incomplete(String),
    /// Changed files that are past the limit.
    LeftOut(u64),
}

impl Journal {
    pub fn new(folder: PathBuf, call: &str, head: Option<String>) -> Self {
        Self {
            contents: Contents::new(folder),
            name: format!("call-{:.32}", hash(call.as_bytes())),
            file: None,
            file_bytes: 0,
            head,
            open: BTreeMap::new(),
            changes: BTreeMap::new(),
            latest: HashMap::new(),
            next_number: 0,
            incomplete: None,
            left_out: 0,
            snapshot: None,
            held: HashSet::new(),
        }
    }

    /// With the last time at which the call was known to be running. Absent if it changed nothing.
    pub fn load(folder: PathBuf, call: &str) -> io::Result<Option<(Self, SystemTime)>> {
        let mut journal = Self::new(folder, call, None);
        let mut file = match File::options().read(true).append(true).open(journal.contents.folder.join(&journal.name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let last_alive = file.metadata()?.modified()?;
        for line in BufReader::new(&file).split(b'\n') {
            // A crash can cut a line short.
            if let Ok(line) = serde_json::from_slice(&line?) {
                journal.apply(line);
            }
        }
        file.write_all(b"\n")?;
        journal.file = Some(file);
        Ok(Some((journal, last_alive)))
    }

    /// Where the call keeps a hard link to its snapshot.
    pub fn snapshot_path(&self) -> PathBuf {
        self.contents.folder.join(format!("{}.snapshot", self.name))
    }

    /// A journal that cannot be written costs only the recovery, so the call goes on.
    pub fn add(&mut self, line: Line) {
        if let Err(error) = self.write(&line) {
            tracing::debug!("A call's changes cannot be recovered after a crash: {error}");
        }
        let is_closed = matches!(line, Line::Closed(_));
        self.apply(line);
        if is_closed && self.contents.written_bytes > MAX_UNSWEPT_BYTES {
            self.remove_unused_contents();
        }
    }

    pub fn is_incomplete_because(&mut self, reason: impl FnOnce() -> String) {
        if self.incomplete.is_none() {
            self.add(Line::Incomplete(reason()));
        }
    }

    pub fn keep(&mut self, path: &str, version: &FileVersion, content: &[u8]) {
        if let FileVersion::File { hash, .. } = version
            && let Err(error) = self.contents.keep(hash, content)
        {
            self.is_incomplete_because(|| format!("The content of {path} could not be kept: {error}."));
        }
    }

    /// Whether another path can be recorded. New files fill only half of the room, since they hold no one's work.
    pub fn has_room_for(&self, path: &str, is_new: bool) -> bool {
        let room = if is_new { MAX_RECORDED_CHANGES } else { 2 * MAX_RECORDED_CHANGES };
        self.changes.len() + self.open.len() < room || self.latest.contains_key(path)
    }

    /// Bounds the time at which a command can have died with its server.
    pub fn mark_alive(&self) {
        if let Some(file) = &self.file {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    /// The changes so far, within the limits, once their contents are durable.
    pub fn record(&mut self) -> Record {
        self.remove_unused_contents();
        let mut syncs = Syncs::default();
        if let Err(error) = self.contents.sync(&mut syncs).and_then(|()| syncs.finish()) {
            self.is_incomplete_because(|| format!("Contents could not be kept: {error}."));
        }
        let mut changes: Vec<_> = self.changes.iter().collect();
        changes.sort_by_key(|(_, change)| change.versions.before == FileVersion::Absent);
        let mut bytes = 0;
        let fitting = changes.iter().take(MAX_RECORDED_CHANGES).take_while(|(_, change)| {
            bytes += serde_json::to_vec(change).map_or(0, |json| json.len());
            bytes <= MAX_RECORD_BYTES
        });
        let dropped = changes.split_off(fitting.count());
        changes.sort_by_key(|(number, _)| **number);

        let left_out = self.left_out + dropped.iter().filter(|(_, change)| change.versions.is_listed()).count() as u64;
        let past_limit = (left_out > 0 || !dropped.is_empty()).then(|| {
            format!("The call changed more files than can be recorded ({MAX_RECORDED_CHANGES}, in 5 MiB of names and hashes).")
        });
        Record {
            recorded: changes.into_iter().map(|(_, change)| change.clone()).collect(),
            incomplete: past_limit.or_else(|| self.incomplete.clone()),
            head: self.head.clone(),
            left_out,
        }
    }

    fn remove_unused_contents(&mut self) {
        let versions = self.changes.values().map(|change| &change.versions).chain(self.open.values());
        let used =
            versions.flat_map(|versions| [&versions.before, &versions.after]).filter_map(|version| match version {
                FileVersion::File { hash, .. } => Some(hash.as_str()),
                _ => None,
            });
        self.contents.remove_unused(&used.collect());
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        let mut text = Vec::new();
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                text = serde_json::to_vec(&Line::Head(self.head.clone()))?;
                text.push(b'\n');
                self.file
                    .insert(self.contents.open(&self.name, File::options().write(true).create(true).truncate(true))?)
            }
        };
        serde_json::to_writer(&mut text, line)?;
        let had_room = self.file_bytes <= MAX_FILE_BYTES;
        self.file_bytes += text.len();
        if self.file_bytes > MAX_FILE_BYTES {
            if !had_room {
                return Ok(());
            }
            text = serde_json::to_vec(&Line::Incomplete("The call made too many changes to recover them all.".into()))?;
        }
        text.push(b'\n');
        file.write_all(&text)
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Head(head) => self.head = head,
            Line::Opened(change) => _ = self.open.insert(change.path, change.versions),
            Line::Closed(change) => {
                self.open.remove(&change.path);
                self.push(change);
            }
            Line::Snapshot(mark) => self.snapshot = mark,
            Line::Held(path) => _ = self.held.insert(path),
            Line::Released(path) => _ = self.held.remove(&path),
            Line::Incomplete(reason) => self.incomplete = Some(reason),
            Line::LeftOut(count) => self.left_out += count,
        }
    }

    /// Joins a change to the one that it continues.
    fn push(&mut self, mut change: RecordedChange) {
        if change.versions.before == change.versions.after {
            return;
        }
        if let Some(number) = self.latest.remove(&change.path)
            && self.changes.get(&number).is_some_and(|earlier| earlier.versions.after == change.versions.before)
            && let Some(earlier) = self.changes.remove(&number)
        {
            change.versions.before = earlier.versions.before;
            change.versions.is_uncertain |= earlier.versions.is_uncertain;
        }
        if change.versions.before != change.versions.after {
            self.latest.insert(change.path.clone(), self.next_number);
            self.changes.insert(self.next_number, change);
            self.next_number += 1;
        }
    }
}
