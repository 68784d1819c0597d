//! Tells apart the calls that work in one workspace at the same time.
//!
//! A call that knows what it changes holds each path meanwhile. Whatever else a snapshot finds belongs to the commands
//! that cannot be watched.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;
use std::{fs, io};

use entity::file_change::{FileVersion, Versions};
use parking_lot::Mutex;
use protocol::changes::RecordedChange;

use super::disk::Disk;
use super::ignored::IgnoreRules;
use super::journal::{Journal, Line, SnapshotMark};
use super::snapshot::{Difference, Differences, Snapshot};

pub(super) type SharedJournal = Arc<Mutex<Journal>>;

/// Locked before any journal.
pub(super) struct Attribution {
    snapshots_folder: PathBuf,
    /// For each call that holds a path, whether another has held it too.
    held: HashMap<String, Vec<Arc<AtomicBool>>>,
    unwatched: Vec<SharedJournal>,
    snapshot: Option<(Snapshot, IgnoreRules)>,
    pub last_used: Instant,
}

/// While it lasts, changes to its path are its owner's.
pub(super) struct Hold {
    attribution: Arc<Mutex<Attribution>>,
    disk: Arc<Disk>,
    path: String,
    is_contested: Arc<AtomicBool>,
}

impl Hold {
    pub fn new(shared: &Arc<Mutex<Attribution>>, disk: &Arc<Disk>, path: &str) -> Self {
        let mut attribution = shared.lock();
        attribution.look_at(disk, path);
        attribution.unwatched.iter().for_each(|journal| journal.lock().add(Line::Held(path.into())));
        let holders = attribution.held.entry(path.into()).or_default();
        let is_contested = Arc::new(AtomicBool::new(!holders.is_empty()));
        for other in holders.iter() {
            other.store(true, Ordering::Relaxed);
        }
        holders.push(is_contested.clone());
        Self { attribution: shared.clone(), disk: disk.clone(), path: path.into(), is_contested }
    }

    pub fn is_contested(&self) -> bool {
        self.is_contested.load(Ordering::Relaxed)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut attribution = self.attribution.lock();
        attribution.look_at(&self.disk, &self.path);
        if let Some(holders) = attribution.held.get_mut(&self.path) {
            holders.retain(|holder| !Arc::ptr_eq(holder, &self.is_contested));
            if holders.is_empty() {
                attribution.held.remove(&self.path);
                attribution.unwatched.iter().for_each(|journal| journal.lock().add(Line::Released(self.path.clone())));
            }
        }
    }
}

impl Attribution {
    pub fn new(snapshots_folder: PathBuf) -> Self {
        let last_used = Instant::now();
        Self { snapshots_folder, held: HashMap::new(), unwatched: Vec::new(), snapshot: None, last_used }
    }

    /// From now on, what no other call accounts for is this command's.
    pub fn begin_unwatched(&mut self, journal: &SharedJournal, disk: &Arc<Disk>, rules: IgnoreRules) {
        let stale = self.snapshot.take().map(|(snapshot, _)| snapshot);
        let kept = stale.filter(|snapshot| !self.unwatched.is_empty() || !snapshot.is_mostly_outdated());
        match kept.map_or_else(|| Snapshot::create(&self.snapshots_folder), Ok) {
            Ok(snapshot) => self.snapshot = Some((snapshot, rules)),
            Err(error) => return journal.lock().is_incomplete_because(|| no_snapshot(&error)),
        }
        let incomplete = self.look_at_all(disk);
        if let Some(reason) = incomplete {
            journal.lock().is_incomplete_because(|| reason);
        }
        let Some((snapshot, _)) = &self.snapshot else { return };
        let path = snapshot.path.clone();
        self.held.keys().for_each(|path| journal.lock().add(Line::Held(path.clone())));
        self.unwatched.push(journal.clone());
        self.mark_journals();
        // It outlives a crash for as long as this call's changes may be asked for.
        let link = journal.lock().snapshot_path();
        let _ = fs::remove_file(&link);
        let _ = fs::hard_link(path, link);
    }

    pub fn end_unwatched(&mut self, journal: &SharedJournal, disk: &Arc<Disk>) {
        self.look_at_all(disk);
        self.unwatched.retain(|other| !Arc::ptr_eq(other, journal));
        self.mark_journals();
        self.last_used = Instant::now();
        let mut journal = journal.lock();
        journal.add(Line::Snapshot(None));
        let _ = fs::remove_file(journal.snapshot_path());
    }

    pub fn drop_unused_snapshot(&mut self) {
        self.snapshot.take_if(|_| self.unwatched.is_empty());
    }

    /// Returns why the look was incomplete.
    fn look_at_all(&mut self, disk: &Arc<Disk>) -> Option<String> {
        let (snapshot, rules) = self.snapshot.as_mut()?;
        rules.forget();
        let found = snapshot.refresh(disk, rules);
        self.hand_out(found)
    }

    fn look_at(&mut self, disk: &Disk, path: &str) {
        if let Some((snapshot, _)) = self.snapshot.as_mut().filter(|_| !self.unwatched.is_empty()) {
            let found = snapshot.refresh_path(disk, path);
            self.hand_out(found);
            self.mark_journals();
        }
    }

    fn hand_out(&mut self, found: io::Result<Differences>) -> Option<String> {
        let (snapshot, rules) = self.snapshot.as_mut()?;
        let mut found = match found {
            Ok(found) => found,
            Err(error) => {
                self.snapshot = None;
                for journal in self.unwatched.drain(..) {
                    journal.lock().is_incomplete_because(|| no_snapshot(&error));
                }
                return Some(no_snapshot(&error));
            }
        };
        found.all.retain(|difference| !self.held.contains_key(&difference.path));
        for journal in &self.unwatched {
            add_differences(&mut journal.lock(), snapshot, rules, &found, |_| self.unwatched.len() > 1);
        }
        found.incomplete
    }

    fn mark_journals(&self) {
        let is_shared = self.unwatched.len() > 1;
        let mark = self.snapshot.as_ref().map(|(snapshot, _)| SnapshotMark { length: snapshot.length, is_shared });
        for mut journal in self.unwatched.iter().map(|journal| journal.lock()) {
            if journal.snapshot != mark {
                journal.add(Line::Snapshot(mark));
            }
        }
    }
}

/// Records what a snapshot has found, with the contents on both sides.
pub(super) fn add_differences(
    journal: &mut Journal,
    snapshot: &Snapshot,
    rules: &mut IgnoreRules,
    found: &Differences,
    is_uncertain: impl Fn(&str) -> bool,
) {
    if let Some(reason) = &found.incomplete {
        journal.is_incomplete_because(|| reason.clone());
    }
    let mut left_out = 0;
    for Difference { path, before, after } in &found.all {
        let versions = Versions {
            before: before.version.clone(),
            after: after.version.clone(),
            is_uncertain: is_uncertain(path),
            is_ignored: rules.ignores_file(path),
        };
        if !journal.has_room_for(path, before.version == FileVersion::Absent) {
            left_out += u64::from(versions.is_listed());
            continue;
        }
        for entry in [before, after] {
            match snapshot.content(entry) {
                Ok(content) => journal.keep(path, &entry.version, &content),
                Err(error) => journal.is_incomplete_because(|| no_snapshot(&error)),
            }
        }
        journal.add(Line::Closed(RecordedChange { path: path.clone(), versions }));
    }
    if left_out > 0 {
        journal.add(Line::LeftOut(left_out));
    }
}

pub(super) fn no_snapshot(error: &io::Error) -> String {
    format!("The command's changes are not all recorded, as a snapshot failed: {error}.")
}
