//! A workspace's files by their exact paths. No link is ever followed, so nothing here can lead out of it.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use entity::file_change::FileVersion;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat, open, openat, readlinkat, statat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::contents::hash;

/// The bits of a mode that are recorded. Putting back set-user-id would give a file the server's rights.
pub(super) const PERMISSIONS: u32 = 0o777;
const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub(super) struct Disk {
    /// Canonical.
    pub root: PathBuf,
    folder: OwnedFd,
    pub max_file_bytes: u64,
}

/// What is at a path.
#[derive(Default)]
pub(super) struct Found {
    /// A FIFO, a socket or a device has no version but `Absent`.
    pub version: FileVersion,
    pub stamp: Option<Stamp>,
    pub content: Vec<u8>,
}

/// Changes whenever a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    mode: u32,
    inode: u64,
    pub bytes: u64,
    modified: i64,
    changed: i64,
}

impl Disk {
    pub fn open(root: &Path, max_file_bytes: u64) -> io::Result<Self> {
        Ok(Self { root: root.into(), folder: open(root, FOLDER, Mode::empty())?, max_file_bytes })
    }

    /// The root's path is empty.
    pub fn folder(&self, path: &str) -> io::Result<OwnedFd> {
        let mut names = path.split('/').filter(|name| !name.is_empty());
        let first = subfolder(&self.folder, names.next().unwrap_or("."))?;
        names.try_fold(first, subfolder)
    }

    pub fn stamp(&self, path: &str) -> io::Result<Option<Stamp>> {
        let (parent, name) = split(path);
        unless_missing(self.folder(parent).and_then(|folder| Stamp::of(folder, name)))
    }

    /// A path below a link or a file is absent.
    pub fn read(&self, path: &str) -> io::Result<Found> {
        let (parent, name) = split(path);
        Ok(unless_missing(self.folder(parent).and_then(|folder| self.read_in(folder, name)))?.unwrap_or_default())
    }

    pub fn read_in(&self, folder: impl AsFd, name: &str) -> io::Result<Found> {
        let (stamp, mut content) = (Stamp::of(&folder, name)?, Vec::new());
        let mode = stamp.mode & PERMISSIONS;
        let oversized = FileVersion::Oversized { bytes: stamp.bytes, modified: stamp.modified };
        let version = match stamp.file_type() {
            FileType::Directory => FileVersion::Folder { mode },
            FileType::Symlink => {
                let target = readlinkat(&folder, name, Vec::new())?.into_string();
                FileVersion::Link { target: target.map_err(|_| io::Error::other("its target is not UTF-8 text"))? }
            }
            FileType::RegularFile if stamp.bytes > self.max_file_bytes => oversized,
            FileType::RegularFile => {
                content.reserve_exact(stamp.bytes as usize + 1);
                open_file(&folder, name)?.take(self.max_file_bytes.saturating_add(1)).read_to_end(&mut content)?;
                match content.len() as u64 > self.max_file_bytes {
                    true => oversized,
                    false => FileVersion::File { hash: hash(&content), mode },
                }
            }
            _ => FileVersion::Absent,
        };
        Ok(Found { version, stamp: Some(stamp), content })
    }
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the types differ from system to system")]
    pub fn of(folder: impl AsFd, name: &str) -> io::Result<Self> {
        let stat: Stat = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let nanoseconds = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        Ok(Self {
            mode: stat.st_mode as u32,
            inode: stat.st_ino as u64,
            bytes: stat.st_size as u64,
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        })
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn changed_at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.changed.try_into().unwrap_or(0))
    }

    /// Whether a change after `moment` would give another stamp. A file system's clock moves in ticks.
    pub fn was_settled_at(&self, moment: SystemTime) -> bool {
        let counts_seconds = self.changed % 1_000_000_000 == 0;
        self.changed_at() + Duration::from_millis(if counts_seconds { 2_000 } else { 20 }) < moment
    }
}

pub(super) fn subfolder(folder: impl AsFd, name: &str) -> io::Result<OwnedFd> {
    Ok(openat(folder, name, FOLDER, Mode::empty())?)
}

/// Never waits on a FIFO.
pub(super) fn open_file(folder: impl AsFd, name: &str) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(openat(folder, name, flags, Mode::empty())?.into())
}

pub(super) fn names(folder: impl AsFd) -> io::Result<Vec<CString>> {
    let names = Dir::read_from(folder)?.map(|entry| Ok(entry?.file_name().to_owned()));
    names.filter(|name| !name.as_ref().is_ok_and(|name| matches!(name.to_bytes(), b"." | b".."))).collect()
}

pub(super) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Whether changes to the path are recorded: it lies in the workspace, and not in a `.git`.
pub(super) fn is_covered(path: &str) -> bool {
    let is_plain = |name: &str| !matches!(name, "" | "." | "..") && !name.eq_ignore_ascii_case(".git");
    !path.contains('\0') && path.split('/').all(is_plain)
}

/// The path's folder and its name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// The folders above a path, outermost first, without the root.
pub(super) fn ancestors(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
