//! Reads text files and lists folders inside one folder, and keeps a warning for each that it cannot. All of it blocks.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use entity::warning::{Cause, Warning};

use crate::folder::{Folder, or_dot};

/// Files and subfolders in one folder of agents or rules, at any depth.
const MAX_ENTRIES: usize = 512;

pub(super) struct Reader<'a> {
    pub within: &'a Folder,
    pub warnings: Vec<Warning>,
}

impl<'a> Reader<'a> {
    pub fn new(within: &'a Folder) -> Self {
        Self { within, warnings: Vec::new() }
    }

    /// The file's text with LF line ends, or more than `limit` bytes of its start.
    pub fn text(&self, path: &Path, limit: usize) -> io::Result<String> {
        let mut bytes = Vec::new();
        let decoded = DecodeReaderBytesBuilder::new().build(self.within.open_file(&self.resolve(path)?)?);
        // Twice as much, since CRLF line ends can halve.
        decoded.take(2 * limit as u64 + 4).read_to_end(&mut bytes)?;
        match bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()) {
            text if text.len() == bytes.len() || text.len() > 2 * limit => {
                Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', ""))
            }
            text => Err(io::Error::other(Cause::NotUtf8 { line: text.split('\n').count() })),
        }
    }

    /// The files with one of these extensions in a folder and its subfolders, nearest first and then by name.
    pub fn files_below(&mut self, folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
        let (mut pending, mut room, mut files) = (VecDeque::from([folder.to_owned()]), MAX_ENTRIES + 1, Vec::new());
        while let Some(path) = pending.pop_front() {
            if extensions.iter().any(|wanted| path.extension().is_some_and(|its| its.eq_ignore_ascii_case(wanted))) {
                files.push(path);
                continue;
            }
            match self.entries(&path, room) {
                Ok(entries) => {
                    room -= entries.len();
                    // Hidden files are editors' and macOS's.
                    let is_hidden =
                        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
                    pending.extend(entries.into_iter().filter(|path| !is_hidden(path)));
                }
                Err(error) if is_missing(&error) => {}
                Err(cause) => self.skip(&path, cause.into()),
            }
        }
        if room == 0 {
            self.warn(folder, |path| Warning::FolderCut { path, limit: MAX_ENTRIES });
        }
        files
    }

    /// Up to `limit` of a folder's entries, sorted.
    pub fn entries(&self, folder: &Path, limit: usize) -> io::Result<Vec<PathBuf>> {
        let listing = self.within.dir.read_dir(or_dot(&self.resolve(folder)?))?.flatten().take(limit);
        let mut paths: Vec<_> = listing.map(|entry| folder.join(entry.file_name())).collect();
        paths.sort();
        Ok(paths)
    }

    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let bad_link = |text: String| io::Error::other(Cause::BadLink { text: text.trim_end_matches('.').into() });
        self.within.resolve_relative(path).map_err(bad_link)
    }

    /// `warning` is given the whole path.
    pub fn warn(&mut self, path: &Path, warning: impl FnOnce(String) -> Warning) {
        self.warnings.push(warning(self.within.root.join(path).display().to_string()));
    }

    pub fn skip(&mut self, path: &Path, cause: Cause) {
        self.warn(path, |path| Warning::FileSkipped { path, cause });
    }
}

pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
