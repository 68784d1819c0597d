//! Carries out a plan, so that each file is at every moment either all old or all new.
//!
//! Every new file is first written and synced under another name. Only then is anything renamed or removed, which
//! takes no more space. Doing it again after a crash finishes it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;

use entity::file_change::FileVersion;
use protocol::changes::{NotRewound, NotRewoundReason};
use rustix::fs::{AtFlags, Mode, OFlags, fchmod, fstat, mkdirat, openat, renameat, statat, symlinkat, unlinkat};
use rustix::io::Errno;

use super::contents::{Contents, hash};
use super::disk::{Disk, PERMISSIONS, ancestors, split, subfolder};
use super::plan::{Plan, Step, failed, is_folder};
use super::syncs::Syncs;

/// Starts the name of a file that is about to replace another.
pub(super) const STAGED_PREFIX: &str = ".midcourse-staged-";
const OWNERS_RIGHTS: u32 = 0o700;

pub(super) struct Replacement<'a> {
    disk: &'a Disk,
    contents: &'a mut Contents,
    /// The same when it is done again, so that what a crash left is found.
    operation: &'a str,
    plan: &'a mut Plan,
    /// The folder in which each path's new file waits: its own, or the nearest one above that exists.
    staged: HashMap<String, String>,
    /// The folders whose entries have changed.
    changed_folders: BTreeSet<String>,
}

impl<'a> Replacement<'a> {
    pub fn new(disk: &'a Disk, contents: &'a mut Contents, operation: &'a str, plan: &'a mut Plan) -> Self {
        Self { disk, contents, operation, plan, staged: HashMap::new(), changed_folders: BTreeSet::new() }
    }

    /// Moves the steps that could not be taken to the plan's refusals. `syncs` has what must be durable before the
    /// first file changes. On a full disk nothing changes, nor after any failure if it `is_all_or_nothing`.
    pub fn carry_out(mut self, syncs: Syncs, is_all_or_nothing: bool) -> io::Result<()> {
        let steps = self.steps();
        // A folder's mode could keep its files from changing, so it is opened first and gets its mode last.
        for (path, step) in &steps {
            if let FileVersion::Folder { mode } = step.from
                && mode & OWNERS_RIGHTS != OWNERS_RIGHTS
            {
                let _ = self.set_folder_mode(path, mode | OWNERS_RIGHTS);
            }
        }
        if let Err(cause) = self.stage_all(syncs, is_all_or_nothing) {
            for (path, _) in self.steps() {
                self.refuse(NotRewound { path, ..cause.clone() });
            }
        }
        for (path, step) in self.steps().iter().rev().filter(|(_, step)| needs_clearing(step)) {
            self.take(path, step, Self::clear);
        }
        for (path, step) in self.steps().iter().filter(|(_, step)| step.to != FileVersion::Absent) {
            self.take(path, step, Self::put);
        }
        for (path, step) in steps.iter().rev() {
            if let FileVersion::Folder { mode } = self.plan.steps.get(path).map_or(&step.from, |step| &step.to) {
                let _ = self.set_folder_mode(path, *mode);
            }
        }

        let mut syncs = Syncs::default();
        for folder in self.changed_folders.iter().filter_map(|path| self.disk.folder(path).ok()) {
            syncs.add(folder)?;
        }
        syncs.finish()
    }

    fn steps(&self) -> Vec<(String, Step)> {
        self.plan.changes().map(|(path, step)| (path.clone(), step.clone())).collect()
    }

    fn stage_all(&mut self, mut syncs: Syncs, is_all_or_nothing: bool) -> Result<(), NotRewound> {
        let is_full = |error: &io::Error| matches!(Errno::from_io_error(error), Some(Errno::NOSPC | Errno::DQUOT));
        for (path, step) in self.steps().into_iter().filter(|(_, step)| step.to.is_file()) {
            let (refusal, stops_all) = match self.stage(&path, &step.to) {
                Ok(None) => continue,
                Ok(Some(file)) => {
                    syncs.add(file).map_err(|error| failed(&path, &error))?;
                    continue;
                }
                Err(Some(error)) => (failed(&path, &error), is_full(&error)),
                Err(None) => (NotRewound::new(&path, NotRewoundReason::ContentMissing), false),
            };
            if stops_all || is_all_or_nothing {
                return Err(refusal);
            }
            self.refuse(refusal);
        }
        self.contents.sync(&mut syncs).and_then(|()| syncs.finish()).map_err(|error| failed("", &error))
    }

    /// Fails with no error if the content is missing.
    fn stage(&mut self, path: &str, version: &FileVersion) -> Result<Option<File>, Option<io::Error>> {
        let (name, mut nearest) = (self.staged_name(path), None);
        for above in [""].into_iter().chain(ancestors(path)) {
            let Ok(folder) = self.disk.folder(above) else { break };
            let _ = unlinkat(&folder, &name, AtFlags::empty());
            nearest = Some((above, folder));
        }
        let (above, folder) = nearest.ok_or(io::Error::from(Errno::NOENT))?;
        self.staged.insert(path.into(), above.into());
        match version {
            FileVersion::Link { target } => {
                symlinkat(target, &folder, &name).map_err(io::Error::from)?;
                Ok(None)
            }
            FileVersion::File { hash, mode } => {
                let content = self.contents.read(hash).ok_or(None)?;
                Ok(Some(write_new(&folder, &name, split(path).1, &content, *mode)?))
            }
            _ => Err(None),
        }
    }

    /// Looks at the path once more, since only Midcourse's own calls heed its lock.
    fn take(&mut self, path: &str, step: &Step, act: fn(&mut Self, &str, &Step) -> io::Result<()>) {
        let result = match self.disk.read(path).map(|found| found.version) {
            Ok(now) if now == step.to => Ok(()),
            Ok(FileVersion::Absent) if needs_clearing(step) => act(self, path, step).map_err(|it| failed(path, &it)),
            Ok(now) if now == step.from || (is_folder(&now) && (is_folder(&step.from) || is_folder(&step.to))) => {
                act(self, path, step).map_err(|error| failed(path, &error))
            }
            Ok(_) => Err(NotRewound::new(path, NotRewoundReason::ChangedSince)),
            Err(error) => Err(failed(path, &error)),
        };
        self.changed_folders.insert(split(path).0.into());
        if let Err(refusal) = result {
            self.refuse(refusal);
        }
    }

    fn clear(&mut self, path: &str, step: &Step) -> io::Result<()> {
        let ((parent, name), is_dir) = (split(path), is_folder(&step.from));
        match unlinkat(self.disk.folder(parent)?, name, if is_dir { AtFlags::REMOVEDIR } else { AtFlags::empty() }) {
            Err(Errno::NOENT) => Ok(()),
            other => Ok(other?),
        }
    }

    fn put(&mut self, path: &str, step: &Step) -> io::Result<()> {
        if is_folder(&step.to) {
            return self.make_folders(path).map(drop);
        }
        let (parent, name) = split(path);
        let folder = self.make_folders(parent)?;
        let above = self.staged.get(path).ok_or(Errno::NOENT)?;
        renameat(self.disk.folder(above)?, self.staged_name(path), folder, name)?;
        self.changed_folders.extend(self.staged.remove(path));
        Ok(())
    }

    fn make_folders(&mut self, path: &str) -> io::Result<OwnedFd> {
        if let Ok(folder) = self.disk.folder(path) {
            return Ok(folder);
        }
        let (parent, name) = split(path);
        let folder = if path.is_empty() { self.disk.folder("")? } else { self.make_folders(parent)? };
        mkdirat(&folder, name, Mode::from_raw_mode(0o777))?;
        self.changed_folders.insert(parent.into());
        subfolder(folder, name)
    }

    fn set_folder_mode(&self, path: &str, mode: u32) -> io::Result<()> {
        let folder = self.disk.folder(path)?;
        let others = Mode::from_raw_mode(fstat(&folder)?.st_mode) - permissions(PERMISSIONS);
        Ok(fchmod(folder, others | permissions(mode))?)
    }

    fn refuse(&mut self, refusal: NotRewound) {
        self.discard(&refusal.path);
        self.plan.refuse(refusal);
    }

    fn discard(&mut self, path: &str) {
        if let Some(folder) = self.staged.remove(path).and_then(|above| self.disk.folder(&above).ok()) {
            let _ = unlinkat(folder, self.staged_name(path), AtFlags::empty());
        }
    }

    fn staged_name(&self, path: &str) -> String {
        format!("{STAGED_PREFIX}{:.24}", hash(format!("{}\0{path}", self.operation).as_bytes()))
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        for path in self.staged.keys().cloned().collect::<Vec<_>>() {
            self.discard(&path);
        }
    }
}

/// Whether what is there has to go first. A file replaces a file at one stroke.
fn needs_clearing(step: &Step) -> bool {
    step.from != FileVersion::Absent && (step.to == FileVersion::Absent || is_folder(&step.from) != is_folder(&step.to))
}

fn write_new(folder: &OwnedFd, name: &str, replaced: &str, content: &[u8], mode: u32) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(openat(folder, name, flags, Mode::from_raw_mode(0o600))?);
    // Only root can give a file away. Anyone else becomes its owner, as with an editor.
    let old = statat(folder, replaced, AtFlags::SYMLINK_NOFOLLOW).or_else(|_| fstat(folder))?;
    let _ = std::os::unix::fs::fchown(&file, Some(old.st_uid), Some(old.st_gid));
    file.write_all(content)?;
    fchmod(&file, permissions(mode))?;
    Ok(file)
}

fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode((mode & PERMISSIONS) as _)
}
