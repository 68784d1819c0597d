//! A copy of a workspace as it was when last looked at, by which the changes of unwatched commands are found.
//!
//! It is one file that only grows: a line of JSON for each path that has changed, followed by that file's content.
//! After the first look only files with a new stamp are read.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use entity::file_change::FileVersion;
use rustix::fs::{FileType, fstatvfs};
use serde::{Deserialize, Serialize};

use super::disk::{self, Disk, Stamp, ancestors, is_covered, join, split, subfolder, unless_missing};
use super::ignored::IgnoreRules;
use super::replace::STAGED_PREFIX;

const MAX_PATHS: usize = 250_000;
const MAX_BYTES: u64 = 2 << 30;
const MAX_DEPTH: usize = 128;
/// How much outdated content is borne, beside as much as is current.
const SPARE_BYTES: u64 = 64 << 20;

pub(super) struct Snapshot {
    pub path: PathBuf,
    file: BufWriter<File>,
    pub length: u64,
    /// Less than [`MAX_BYTES`] where the disk is nearly full.
    max_length: u64,
    entries: HashMap<String, Entry>,
    /// Nothing is known at or below these paths, so nothing there counts as created or deleted.
    skipped: HashSet<String>,
    /// Counts the walks.
    walk: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub version: FileVersion,
    /// Absent if the file could change again and keep its stamp.
    stamp: Option<Stamp>,
    bytes: u64,
    #[serde(skip)]
    offset: u64,
    /// The last walk that met it.
    #[serde(skip)]
    walk: u32,
}

#[derive(Serialize, Deserialize)]
enum Line {
    Entry(String, Entry),
    Skipped(HashSet<String>),
}

pub(super) struct Difference {
    pub path: String,
    pub before: Entry,
    pub after: Entry,
}

/// What one look has found.
#[derive(Default)]
pub(super) struct Differences {
    pub all: Vec<Difference>,
    /// Why a part of the workspace was not looked at.
    pub incomplete: Option<String>,
    skipped: HashSet<String>,
}

impl Snapshot {
    /// An empty one, locked for as long as it is in use.
    pub fn create(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let (file, path) = tempfile::Builder::new().append(true).tempfile_in(folder)?.keep()?;
        file.lock()?;
        let mut snapshot = Self::empty(path, file)?;
        // The first look finds no difference.
        snapshot.skipped.insert(String::new());
        Ok(snapshot)
    }

    /// As it was when it had this length.
    pub fn load(path: PathBuf, length: u64) -> io::Result<Self> {
        let file = File::options().read(true).append(true).open(&path)?;
        let mut snapshot = Self::empty(path, file.try_clone()?)?;
        let (mut reader, mut position, mut line) = (BufReader::new(file), 0, Vec::new());
        while position < length {
            line.clear();
            position += reader.read_until(b'\n', &mut line)? as u64;
            match serde_json::from_slice(&line)? {
                Line::Skipped(skipped) => snapshot.skipped = skipped,
                Line::Entry(path, entry) if entry.version == FileVersion::Absent => _ = snapshot.entries.remove(&path),
                Line::Entry(path, entry) => {
                    let bytes = entry.bytes;
                    snapshot.entries.insert(path, Entry { offset: position, ..entry });
                    reader.seek_relative(bytes.cast_signed())?;
                    position += bytes;
                }
            }
        }
        Ok(snapshot)
    }

    fn empty(path: PathBuf, file: File) -> io::Result<Self> {
        let (space, length) = (fstatvfs(&file)?, file.metadata()?.len());
        let max_length = length + MAX_BYTES.min(space.f_bavail.saturating_mul(space.f_frsize) / 4);
        let file = BufWriter::with_capacity(256 << 10, file);
        Ok(Self { path, file, length, max_length, entries: HashMap::new(), skipped: HashSet::new(), walk: 0 })
    }

    pub fn is_mostly_outdated(&self) -> bool {
        const LINE_BYTES: u64 = 300;
        let current: u64 = self.entries.values().map(|entry| entry.bytes + LINE_BYTES).sum();
        self.length > (2 * current).min(self.max_length / 2).max(current) + SPARE_BYTES
    }

    pub fn content(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        let mut content = vec![0; entry.bytes as usize];
        self.file.get_ref().read_exact_at(&mut content, entry.offset)?;
        Ok(content)
    }

    /// Looks at the whole workspace. After an error the snapshot is of no more use.
    pub fn refresh(&mut self, disk: &Arc<Disk>, rules: &mut IgnoreRules) -> io::Result<Differences> {
        let mut found = Differences::default();
        self.walk += 1;
        self.visit(disk, rules, &disk.folder("")?, "", &mut found)?;
        let walk = self.walk;
        let gone: Vec<_> = self.entries.extract_if(|_, entry| entry.walk != walk).collect();
        for (path, before) in gone {
            self.append(&Line::Entry(path.clone(), Entry::default()), &[])?;
            if !is_within(&found.skipped, &path) {
                found.all.push(Difference { path, before, after: Entry::default() });
            }
        }
        if found.skipped != self.skipped {
            self.skipped = std::mem::take(&mut found.skipped);
            self.append(&Line::Skipped(self.skipped.clone()), &[])?;
        }
        self.file.flush()?;
        found.all.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    /// Looks at one path.
    pub fn refresh_path(&mut self, disk: &Disk, path: &str) -> io::Result<Differences> {
        let mut found = Differences::default();
        if !is_within(&self.skipped, path)
            && let (moment, Ok(now)) = (SystemTime::now(), disk.read(path))
        {
            self.update(path.into(), now, moment, &mut found)?;
            self.file.flush()?;
        }
        Ok(found)
    }

    fn visit(
        &mut self,
        disk: &Disk,
        rules: &mut IgnoreRules,
        folder: &OwnedFd,
        parent: &str,
        found: &mut Differences,
    ) -> io::Result<()> {
        let names = match disk::names(folder) {
            Ok(names) => names,
            Err(error) => {
                found.skip(parent.into(), format!("it cannot be read: {error}"));
                return Ok(());
            }
        };
        for name in &names {
            let Ok(name) = name.to_str() else {
                found.skip(join(parent, &name.to_string_lossy()), "its name is not UTF-8 text".into());
                continue;
            };
            if !is_covered(name) || name.starts_with(STAGED_PREFIX) {
                continue;
            }
            let path = join(parent, name);
            let Ok(stamp) = unless_missing(Stamp::of(folder, name)) else {
                found.skip(path, "it cannot be read".into());
                continue;
            };
            let Some(stamp) = stamp else { continue };
            let is_folder = stamp.file_type() == FileType::Directory;
            if is_folder && rules.ignores_folder(&path) {
                found.skipped.insert(path);
                continue;
            }
            if self.entries.len() >= MAX_PATHS && !self.entries.contains_key(&path) {
                found.skip(parent.into(), format!("a snapshot holds at most {MAX_PATHS} files"));
                continue;
            }
            if !self.visit_entry(disk, folder, &path, stamp, found)? || !is_folder {
                continue;
            }
            match unless_missing(subfolder(folder, name)) {
                Ok(Some(_)) if ancestors(&path).count() >= MAX_DEPTH => found.skip(path, "it lies too deep".into()),
                Ok(Some(inner)) => self.visit(disk, rules, &inner, &path, found)?,
                Ok(None) => {}
                Err(error) => found.skip(path, format!("it cannot be read: {error}")),
            }
        }
        Ok(())
    }

    /// Whether the snapshot now has it.
    fn visit_entry(
        &mut self,
        disk: &Disk,
        folder: &OwnedFd,
        path: &str,
        stamp: Stamp,
        found: &mut Differences,
    ) -> io::Result<bool> {
        if let Some(entry) = self.entries.get_mut(path).filter(|entry| entry.stamp == Some(stamp)) {
            entry.walk = self.walk;
            return Ok(true);
        }
        let moment = SystemTime::now();
        match unless_missing(disk.read_in(folder, split(path).1)) {
            Ok(None) => {}
            Ok(Some(now)) if self.length + now.content.len() as u64 > self.max_length => {
                found.skip(path.into(), format!("the snapshot is at its limit of {} MiB", self.max_length >> 20));
            }
            Ok(Some(now)) => return self.update(path.into(), now, moment, found).map(|()| true),
            Err(error) => found.skip(path.into(), format!("it cannot be read: {error}")),
        }
        Ok(false)
    }

    fn update(
        &mut self,
        path: String,
        now: disk::Found,
        moment: SystemTime,
        found: &mut Differences,
    ) -> io::Result<()> {
        let stamp = now.stamp.filter(|stamp| stamp.was_settled_at(moment));
        let before = self.entries.remove(&path).unwrap_or_default();
        let mut after = Entry { stamp, walk: self.walk, ..before.clone() };
        if before.version != now.version {
            let content = if matches!(now.version, FileVersion::File { .. }) { &now.content[..] } else { &[] };
            (after.version, after.bytes) = (now.version, content.len() as u64);
            after.offset = self.append(&Line::Entry(path.clone(), after.clone()), content)?;
            if !is_within(&self.skipped, &path) {
                found.all.push(Difference { path: path.clone(), before, after: after.clone() });
            }
        }
        if after.version != FileVersion::Absent {
            self.entries.insert(path, after);
        }
        Ok(())
    }

    /// Returns where the content starts.
    fn append(&mut self, line: &Line, content: &[u8]) -> io::Result<u64> {
        let mut text = serde_json::to_vec(line)?;
        text.push(b'\n');
        self.file.write_all(&text)?;
        self.file.write_all(content)?;
        self.length += (text.len() + content.len()) as u64;
        Ok(self.length - content.len() as u64)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Differences {
    fn skip(&mut self, path: String, cause: String) {
        let shown = if path.is_empty() { "the workspace" } else { &path };
        self.incomplete.get_or_insert_with(|| format!("Changes to {shown} are not recorded, as {cause}."));
        self.skipped.insert(path);
    }
}

fn is_within(paths: &HashSet<String>, path: &str) -> bool {
    paths.contains("") || paths.contains(path) || ancestors(path).any(|folder| paths.contains(folder))
}
