//! One tree's folder, in which each content is kept once, under its hash.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::SystemTime;

use ring::digest::{SHA256, digest};

use super::syncs::Syncs;

pub(super) struct Contents {
    pub folder: PathBuf,
    /// The hashes that have been written and are not yet durable.
    unsynced: HashSet<String>,
}

impl Contents {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, unsynced: HashSet::new() }
    }

    /// Written in place: whoever writes the same file meanwhile writes the same bytes, and a reader checks them.
    pub fn keep(&mut self, hash: &str, content: &[u8]) -> io::Result<()> {
        let mut file = self.open(hash, File::options().write(true).create(true))?;
        if file.metadata()?.len() == content.len() as u64 && !content.is_empty() {
            // It expires by its time.
            return file.set_modified(SystemTime::now());
        }
        file.write_all(content).inspect_err(|_| _ = fs::remove_file(self.folder.join(hash)))?;
        self.unsynced.insert(hash.into());
        Ok(())
    }

    /// Absent if it has expired or is damaged.
    pub fn read(&self, wanted: &str) -> Option<Vec<u8>> {
        let is_hash = wanted.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| fs::read(self.folder.join(wanted)).ok())?.filter(|content| hash(content) == wanted)
    }

    /// Opens a file of the tree's folder, which is made when it is first needed.
    pub fn open(&self, name: &str, options: &OpenOptions) -> io::Result<File> {
        let path = self.folder.join(name);
        options.open(&path).or_else(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            options.open(&path)
        })
    }

    pub fn sync(&mut self, syncs: &mut Syncs) -> io::Result<()> {
        if !self.unsynced.is_empty() {
            syncs.add(File::open(&self.folder)?)?;
        }
        self.unsynced.drain().try_for_each(|hash| syncs.add(File::open(self.folder.join(hash))?))
    }
}

pub(super) fn hash(content: &[u8]) -> String {
    let mut text = String::with_capacity(64);
    for byte in digest(&SHA256, content).as_ref() {
        let _ = write!(text, "{byte:02x}");
    }
    text
}
