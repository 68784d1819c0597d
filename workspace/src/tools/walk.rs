//! Finds the files that a search looks at.
//!
//! The `ignore` crate's own walker opens paths by itself: it would follow a link or a `.gitignore` out of the
//! workspace, and wait for ever on one that is a FIFO.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::Call;
use super::children::{Children, Entry};
use super::glob::Glob;
use super::ignore_rules::IgnoreRules;
use super::threads::on_threads;
use crate::folder::or_dot;

/// How many ignored files and folders are looked at, to tell whether they hold what a search did not find.
const MAX_IGNORED_ENTRIES: usize = 10_000;
/// The folders among this many of the next entries are listed together.
const ENTRIES_AHEAD: usize = 512;
/// Fewer take less time to list than a thread takes to start.
const FOLDERS_PER_THREAD: usize = 8;

/// The regular files at or below a path that match a glob, sorted by name within each folder.
///
/// It follows the links that stay inside the workspace, and skips `.git`. The path itself is searched even if Git
/// ignores it. It ends early when the call is cancelled.
pub(super) struct Walk<'a> {
    call: &'a Call,
    start: PathBuf,
    glob: Option<Glob>,
    /// Each with the rules that apply to it, unless ignored files are included.
    pending: VecDeque<(Entry, Option<IgnoreRules>)>,
    ignored: Vec<Entry>,
    /// The folders that links have led to.
    linked: HashSet<PathBuf>,
    entries_left: usize,
    /// The first folder that could not be read, with the cause, and how many could not.
    unread: Option<(String, usize)>,
}

impl<'a> Walk<'a> {
    pub fn new(call: &'a Call, path: Option<&str>, glob: Option<&str>, include_ignored: bool) -> Result<Self, String> {
        let given = path.unwrap_or(".");
        let start = call.folder.resolve(given)?;
        let kind =
            call.folder.dir.metadata(or_dot(&start)).map_err(|error| format!("Cannot search {given}: {error}"))?;
        let glob = glob.filter(|glob| !glob.is_empty()).map(|glob| Glob::new(&call.folder.root, glob)).transpose()?;
        let rules = (!include_ignored).then(|| IgnoreRules::above(call, &start));
        let is_wanted = kind.is_dir() || glob.as_ref().is_none_or(|glob| glob.matches(&start, &start));
        let first = Entry { path: start.clone(), target: None, is_folder: kind.is_dir(), is_link: false };
        Ok(Self {
            pending: is_wanted.then_some((first, rules)).into_iter().collect(),
            call,
            start,
            glob,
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
        self.pending = self.ignored.drain(..).map(|entry| (entry, None)).collect();
        self.entries_left = MAX_IGNORED_ENTRIES;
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

    /// Puts their children in the place of the next folders.
    fn enter_folders(&mut self) {
        let ahead: Vec<_> = self.pending.drain(..self.pending.len().min(ENTRIES_AHEAD)).collect();
        let listed = self.list(&ahead);
        let mut entries = Vec::new();
        for ((entry, rules), children) in ahead.into_iter().zip(listed) {
            match children {
                None => entries.push((entry, rules)),
                Some(Ok(Children { mut searched, ignored, unwanted, rules })) => {
                    self.entries_left = self.entries_left.saturating_sub(1 + unwanted);
                    self.ignored.extend(ignored.into_iter().take(MAX_IGNORED_ENTRIES - self.ignored.len()));
                    searched.retain(|child| !self.is_repeated(child, &entry));
                    entries.extend(searched.into_iter().map(|child| (child, rules.clone())));
                }
                Some(Err(error)) => {
                    let first = || (format!("{} ({error})", or_dot(&entry.path).display()), 0);
                    self.unread.get_or_insert_with(first).1 += 1;
                }
            }
        }
        entries.into_iter().rev().for_each(|entry| self.pending.push_front(entry));
    }

    /// For each entry, its children if it is a folder.
    fn list(&self, entries: &[(Entry, Option<IgnoreRules>)]) -> Vec<Option<io::Result<Children>>> {
        let wanted = |path: &Path| self.glob.as_ref().is_none_or(|glob| glob.matches(path, &self.start));
        let mut listed: Vec<_> = entries.iter().map(|_| None).collect();
        let folders: Vec<_> = entries.iter().zip(&mut listed).filter(|((entry, _), _)| entry.is_folder).collect();
        let (threads, folders) = (folders.len() / FOLDERS_PER_THREAD, Mutex::new(folders.into_iter()));
        let next = || folders.lock().next();
        on_threads(threads, || {
            while let Some(((folder, rules), children)) = next() {
                *children = Some(Children::of(self.call, folder, rules.clone(), wanted));
            }
        });
        listed
    }

    /// Behind one link, others lead to each folder once. Otherwise a few links could make a walk endless.
    fn is_repeated(&mut self, child: &Entry, folder: &Entry) -> bool {
        child.is_link && child.is_folder && !self.linked.insert(child.real_path().into()) && folder.target.is_some()
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        while self.entries_left > 0 && !self.call.cancel.is_cancelled() {
            if !self.pending.front()?.0.is_folder {
                self.entries_left -= 1;
                return self.pending.pop_front().map(|(file, _)| file);
            }
            self.enter_folders();
        }
        None
    }
}
