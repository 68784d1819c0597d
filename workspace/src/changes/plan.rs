//! Decides what each path is to become, and which have to be left as they are. It changes nothing in the workspace.

use std::collections::{BTreeMap, HashMap};
use std::io;

use entity::file_change::FileVersion;
use protocol::changes::{NotRewound, NotRewoundReason};
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::disk::{self, Disk, Found, ancestors, is_covered, join, split};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    /// A folder comes before what is in it.
    pub steps: BTreeMap<String, Step>,
    pub refused: Vec<NotRewound>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub from: FileVersion,
    pub to: FileVersion,
}

impl Plan {
    /// `target` says what a path is to become, given what it is.
    pub fn new(
        disk: &Disk,
        contents: &mut Contents,
        paths: &[&str],
        mut target: impl FnMut(&mut Contents, &str, &FileVersion) -> Result<FileVersion, NotRewoundReason>,
    ) -> Self {
        let mut spellings = HashMap::<_, usize>::new();
        for path in paths {
            *spellings.entry(path.to_lowercase()).or_default() += 1;
        }
        let mut plan = Self::default();
        for &path in paths {
            let step = read(disk, contents, path, spellings[&path.to_lowercase()] > 1).and_then(|from| {
                let to = target(contents, path, &from).map_err(|reason| NotRewound::new(path, reason))?;
                Ok(Step { from, to })
            });
            match step {
                Ok(step) => _ = plan.steps.insert(path.into(), step),
                Err(refusal) => plan.refused.push(refusal),
            }
        }
        plan.keep_folders_in_use(disk);
        plan.refuse_blocked_paths(disk);
        plan
    }

    pub fn refuse(&mut self, refusal: NotRewound) {
        self.steps.remove(&refusal.path);
        self.refused.push(refusal);
    }

    /// The steps that change something.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = (&String, &Step)> {
        self.steps.iter().filter(|(_, step)| step.from != step.to)
    }

    /// A folder goes only if all that is in it goes too.
    fn keep_folders_in_use(&mut self, disk: &Disk) {
        let leaving = self.changes().rev().filter(|(_, step)| is_folder(&step.from) && !is_folder(&step.to));
        for path in leaving.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let goes = |name: &str| self.steps.get(&join(&path, name)).is_some_and(|it| it.to == FileVersion::Absent);
            let names = disk.folder(&path).and_then(disk::names);
            let is_emptied = names.is_ok_and(|names| names.iter().all(|name| name.to_str().is_ok_and(goes)));
            // `0` follows `/`.
            let mut below = self.steps.range(format!("{path}/")..format!("{path}0"));
            if is_emptied && below.all(|(_, step)| step.to == FileVersion::Absent) {
                continue;
            }
            match self.steps.get_mut(&path) {
                Some(step) if step.to == FileVersion::Absent => step.to = step.from.clone(),
                _ => self.refuse(NotRewound::new(path, NotRewoundReason::PathBlocked)),
            }
        }
    }

    /// Nothing is put below a link or a file, and nothing is said to be gone from below someone else's link.
    fn refuse_blocked_paths(&mut self, disk: &Disk) {
        let mut unplanned = HashMap::new();
        let mut blocked = Vec::new();
        for (path, step) in &self.steps {
            let is_blocked = ancestors(path).any(|folder| match self.steps.get(folder) {
                Some(above) => above.to.is_file() && step.to != FileVersion::Absent,
                None => *unplanned.entry(folder).or_insert_with(|| {
                    // What lies below a planned link is absent until that has been replaced.
                    matches!(disk.stamp(folder), Ok(Some(stamp)) if !stamp.file_type().is_dir())
                }),
            });
            blocked.extend(is_blocked.then(|| path.clone()));
        }
        for path in blocked {
            self.refuse(NotRewound::new(path, NotRewoundReason::PathBlocked));
        }
    }
}

/// What is at the path. Its content is kept, to be merged and to be put back.
fn read(disk: &Disk, contents: &mut Contents, path: &str, has_twin: bool) -> Result<FileVersion, NotRewound> {
    if !is_covered(path) {
        return Err(NotRewound::new(path, NotRewoundReason::PathBlocked));
    }
    let Found { version, stamp, content } = disk.read(path).map_err(|error| failed(path, &error))?;
    // Where letter case does not count, a file that was renamed to another case answers to both names.
    let (parent, name) = split(path);
    let is_listed = |names: Vec<std::ffi::CString>| names.iter().any(|listed| listed.to_bytes() == name.as_bytes());
    if has_twin && !disk.folder(parent).and_then(disk::names).is_ok_and(is_listed) {
        return Ok(FileVersion::Absent);
    }
    match &version {
        FileVersion::Absent if stamp.is_some() => return Err(NotRewound::new(path, NotRewoundReason::PathBlocked)),
        FileVersion::File { hash, .. } => contents.keep(hash, &content).map_err(|error| failed(path, &error))?,
        _ => {}
    }
    Ok(version)
}

pub(super) fn is_folder(version: &FileVersion) -> bool {
    matches!(version, FileVersion::Folder { .. })
}

pub(super) fn failed(path: &str, error: &io::Error) -> NotRewound {
    let message = format!("It cannot be read or written: {error}.");
    NotRewound { path: path.into(), reason: NotRewoundReason::WriteFailed, message }
}
