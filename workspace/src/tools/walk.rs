//! Finds the files that a search looks at.
//!
//! The `ignore` crate's own walker opens paths by itself: it would follow a link or a `.gitignore` out of the
//! workspace, and wait for ever on one that is a FIFO.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::FileType;

use super::Call;
use super::glob::Glob;
use super::ignore_rules::IgnoreRules;
use crate::folder::or_dot;

/// How many ignored files and folders are looked at, to tell whether they hold what a search did not find.
const MAX_IGNORED_ENTRIES: usize = 10_000;

/// The regular files at or below a path that match a glob, sorted by name within each folder.
///
/// It follows the links that stay inside the workspace, and skips `.git`. The path itself is searched even if Git
/// ignores it. It ends early when the call is cancelled.
pub(super) struct Walk<'a> {
    call: &'a Call,
    start: PathBuf,
    glob: Option<Glob>,
    include_ignored: bool,
    /// The next one is last.
    pending: Vec<(Entry, IgnoreRules)>,
    ignored: Vec<Entry>,
    /// The folders that links have led to.
    linked: HashSet<PathBuf>,
    entries_left: usize,
    /// The first folder that could not be read, with the cause, and how many could not.
    unread: Option<(String, usize)>,
}

pub(super) struct Entry {
    /// As the search came to it.
    pub path: PathBuf,
    /// Where it really is, if there is a link on the way.
    target: Option<PathBuf>,
    is_folder: bool,
}

impl Entry {
    pub fn real_path(&self) -> &Path {
        self.target.as_ref().unwrap_or(&self.path)
    }
}

impl<'a> Walk<'a> {
    pub fn new(call: &'a Call, path: Option<&str>, glob: Option<&str>, include_ignored: bool) -> Result<Self, String> {
        let given = path.unwrap_or(".");
        let start = call.folder.resolve(given)?;
        let kind =
            call.folder.dir.metadata(or_dot(&start)).map_err(|error| format!("Cannot search {given}: {error}"))?;
        let glob = glob.filter(|glob| !glob.is_empty()).map(|glob| Glob::new(&call.folder.root, glob)).transpose()?;
        let rules = if include_ignored { IgnoreRules::default() } else { IgnoreRules::above(call, &start) };
        Ok(Self {
            pending: vec![(Entry { path: start.clone(), target: None, is_folder: kind.is_dir() }, rules)],
            call,
            start,
            glob,
            include_ignored,
            ignored: Vec::new(),
            linked: HashSet::new(),
            entries_left: usize::MAX,
            unread: None,
        })
    }

    /// A line for the end of a result that lacks the files of some folder. Empty otherwise.
    pub fn note_on_unread(&self) -> String {
        let note = |(first, count): &(String, usize)| {
            format!("[Folders that could not be read: {count}. The first is {first}.]\n")
        };
        self.unread.as_ref().map(note).unwrap_or_default()
    }

    /// For a walk that has ended with nothing found: a sentence on the ignored files, unless none of them matches.
    /// `is_match` gives no answer once it has done enough work.
    pub fn note_on_ignored(mut self, mut is_match: impl FnMut(&Entry) -> Option<bool>) -> String {
        const UNSEARCHED: &str = " What .gitignore names was not searched: set include_ignored to search it too.";
        self.pending = self.ignored.drain(..).rev().map(|entry| (entry, IgnoreRules::default())).collect();
        (self.include_ignored, self.entries_left) = (true, MAX_IGNORED_ENTRIES);
        for file in self.by_ref() {
            match is_match(&file) {
                Some(false) => {}
                Some(true) => {
                    let path = file.path.display();
                    return format!(" But .gitignore hides a match in {path}: set include_ignored to see them all.");
                }
                None => return UNSEARCHED.into(),
            }
        }
        if self.entries_left == 0 { UNSEARCHED.into() } else { String::new() }
    }

    fn enter(&mut self, folder: &Entry, mut rules: IgnoreRules) -> io::Result<()> {
        let (call, names) = (self.call, self.list(folder.real_path())?);
        if !self.include_ignored && names.iter().any(|(name, _)| name == ".gitignore") {
            rules = rules.within(call, &folder.path, folder.real_path());
        }
        let first = self.pending.len();
        for (name, kind) in names {
            let (path, target) = (folder.path.join(&name), folder.target.as_ref().map(|target| target.join(&name)));
            let entry = Entry { path, target, is_folder: kind.is_dir() };
            let entry = match kind.is_symlink() {
                true => self.follow(entry),
                false => (kind.is_dir() || kind.is_file()).then_some(entry),
            };
            match entry {
                Some(entry) if !rules.ignore(&call.folder.root, &entry.path, entry.is_folder) => {
                    self.pending.push((entry, rules.clone()));
                }
                Some(entry) if self.ignored.len() < MAX_IGNORED_ENTRIES => self.ignored.push(entry),
                _ => {}
            }
        }
        self.pending[first..].reverse();
        Ok(())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
        let mut names = Vec::new();
        for entry in self.call.folder.dir.read_dir(or_dot(folder))?.take_while(|_| !self.call.cancel.is_cancelled()) {
            let entry = entry?;
            // Some file systems give no types in a listing.
            let listed = entry.file_type().ok().filter(|kind| kind.is_dir() || kind.is_file());
            let kind = listed.or_else(|| Some(entry.metadata().ok()?.file_type()));
            names.extend(kind.map(|kind| (entry.file_name(), kind)).filter(|(name, _)| name != ".git"));
        }
        names.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        Ok(names)
    }

    /// What a link leads to, unless that is outside the workspace or would make the walk go round.
    fn follow(&mut self, link: Entry) -> Option<Entry> {
        let target = self.call.folder.resolve_relative(link.real_path()).ok()?;
        let kind =
            self.call.folder.dir.metadata(or_dot(&target)).ok().filter(|kind| kind.is_dir() || kind.is_file())?;
        if kind.is_dir() {
            // Behind one link, others lead to each folder once. Otherwise a few links could make a walk endless.
            let is_repeated = !self.linked.insert(target.clone()) && link.target.is_some();
            if is_repeated || link.real_path().starts_with(&target) {
                return None;
            }
        }
        Some(Entry { path: link.path, target: Some(target), is_folder: kind.is_dir() })
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        while self.entries_left > 0 && !self.call.cancel.is_cancelled() {
            let (entry, rules) = self.pending.pop()?;
            self.entries_left -= 1;
            if entry.is_folder {
                if let Err(error) = self.enter(&entry, rules) {
                    self.unread.get_or_insert_with(|| (format!("{} ({error})", or_dot(&entry.path).display()), 0)).1 +=
                        1;
                }
            } else if self.glob.as_ref().is_none_or(|glob| glob.matches(&entry.path, &self.start)) {
                return Some(entry);
            }
        }
        None
    }
}
