//! One tree's folder, in which each content is kept once, under its hash.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::SystemTime;

use parking_lot::{Mutex, MutexGuard};
use ring::digest::{SHA256, digest};
use rustix::fs::fstatvfs;

use super::syncs::Syncs;

/// What even an empty file is counted as.
const BLOCK_BYTES: usize = 4096;

pub(super) struct Contents {
    pub folder: PathBuf,
    /// The hashes that have been written and are not yet durable.
    unsynced: HashSet<String>,
    /// Those that nobody else has asked to keep, with the time that they were given. Whoever does changes it.
    own: HashMap<String, SystemTime>,
    /// Since the unused ones were last removed.
    pub written_bytes: usize,
}

impl Contents {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, unsynced: HashSet::new(), own: HashMap::new(), written_bytes: 0 }
    }

    /// Written in place, since a reader checks the hash. It expires by its time.
    pub fn keep(&mut self, hash: &str, content: &[u8]) -> io::Result<()> {
        let _lock = lock(hash);
        let (mut file, is_new) = match self.open(hash, File::options().write(true).create_new(true)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                (self.open(hash, File::options().write(true).create(true))?, false)
            }
            other => (other?, true),
        };
        let (metadata, now) = (file.metadata()?, SystemTime::now());
        if is_new || metadata.len() != content.len() as u64 {
            write_if_there_is_room(&mut file, content).inspect_err(|_| _ = fs::remove_file(self.folder.join(hash)))?;
            self.written_bytes += content.len().max(BLOCK_BYTES);
        }
        // Whoever wrote it may not have synced it yet.
        self.unsynced.insert(hash.into());
        if self.own.remove(hash) == Some(metadata.modified()?) || is_new {
            self.own.insert(hash.into(), now);
        }
        file.set_modified(now)
    }

    /// Removes what only this has kept and no longer needs, such as a command's temporary files.
    pub fn remove_unused(&mut self, used: &HashSet<&str>) {
        for (hash, given) in self.own.extract_if(|hash, _| !used.contains(hash.as_str())) {
            let (_lock, path) = (lock(&hash), self.folder.join(&hash));
            if path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|modified| modified == given) {
                let _ = fs::remove_file(path);
            }
        }
        self.unsynced.retain(|hash| used.contains(hash.as_str()));
        self.written_bytes = 0;
    }

    /// Absent if it has expired or is damaged.
    pub fn read(&self, wanted: &str) -> Option<Vec<u8>> {
        let is_hash = wanted.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| fs::read(self.folder.join(wanted)).ok())?.filter(|content| hash(content) == wanted)
    }

    /// Opens a file of the tree's folder, which is made when it is first needed.
    pub fn open(&self, name: &str, options: &OpenOptions) -> io::Result<File> {
        let path = self.folder.join(name);
        match options.open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
                options.open(&path)
            }
            other => other,
        }
    }

    pub fn sync(&mut self, syncs: &mut Syncs) -> io::Result<()> {
        if !self.unsynced.is_empty() {
            syncs.add(File::open(&self.folder)?)?;
        }
        self.unsynced.drain().try_for_each(|hash| syncs.add(File::open(self.folder.join(hash))?))
    }
}

/// The store needs the same disk.
fn write_if_there_is_room(file: &mut File, content: &[u8]) -> io::Result<()> {
    let space = fstatvfs(&*file)?;
    if content.len() as u64 > space.f_bavail.saturating_mul(space.f_frsize) / 4 {
        return Err(rustix::io::Errno::NOSPC.into());
    }
    file.write_all(content)
}

/// A tree's calls all run in one process.
fn lock(hash: &str) -> MutexGuard<'static, ()> {
    static LOCKS: [Mutex<()>; 16] = [const { Mutex::new(()) }; 16];
    LOCKS[hash.chars().next().and_then(|digit| digit.to_digit(16)).unwrap_or(0) as usize].lock()
}

pub(super) fn hash(content: &[u8]) -> String {
    let mut text = String::with_capacity(64);
    for byte in digest(&SHA256, content).as_ref() {
        let _ = write!(text, "{byte:02x}");
    }
    text
}
