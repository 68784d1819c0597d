//! Reads text files and lists folders inside one folder, and keeps a warning for each that it cannot. All of it blocks.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::folder::{Folder, or_dot};

/// Files and subfolders in one folder of agents or rules, at any depth.
const MAX_ENTRIES: usize = 512;

pub(super) struct Reader<'a> {
    pub within: &'a Folder,
    pub warnings: Vec<String>,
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
            text => Err(io::Error::other(format!("line {} is not UTF-8 text", text.split('\n').count()))),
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
                Err(cause) => self.warn(&path, &format!("is skipped: {cause}")),
            }
        }
        if room == 0 {
            self.warn(folder, &format!("is read only up to {MAX_ENTRIES} files and folders"));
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
        self.within.resolve_relative(path).map_err(io::Error::other)
    }

    /// A file's name and content are not to be trusted with a terminal.
    pub fn warn(&mut self, path: &Path, what: &str) {
        let warning = format!("{} {}.", self.within.root.join(path).display(), what.trim_end_matches('.'));
        self.warnings.push(warning.replace(char::is_control, " "));
    }
}

pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
