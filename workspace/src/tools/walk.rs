//! Finds the files that a search looks at.
//!
//! The `ignore` crate's own walker opens paths by itself: it would follow a `.gitignore` out of the workspace, and
//! wait for ever on one that is a FIFO.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use globset::{GlobBuilder, GlobSet};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Call;
use crate::folder::{Folder, or_dot};
use crate::git::Repository;

const MAX_PATTERN_BYTES: usize = 4 << 10;

/// Visits the regular files at or below `path` that match `glob`, sorted by name within each folder. It follows no
/// link, and skips `.git`, what Git ignores and what cannot be read. `path` itself is searched even if it is ignored.
pub(super) fn files(
    call: &Call,
    path: Option<&str>,
    glob: Option<&str>,
    mut visit: impl FnMut(&Path) -> ControlFlow<()>,
) -> Result<(), String> {
    let given = path.unwrap_or(".");
    let start = call.folder.resolve(given)?;
    let kind = call.folder.dir.metadata(or_dot(&start)).map_err(|error| format!("Cannot search {given}: {error}"))?;
    let glob = glob.filter(|glob| !glob.is_empty()).map(|glob| Glob::new(call, glob)).transpose()?;

    let root = &call.folder.root;
    let mut rules = Rules::around(call);
    for folder in start.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
        rules = rules.within(call, folder);
    }
    let mut pending = vec![(start.clone(), kind.is_dir(), rules)];
    while let Some((path, is_dir, rules)) = pending.pop() {
        call.proceed()?;
        if is_dir {
            let rules = rules.within(call, &path);
            let mut entries = entries(call, &path);
            entries.retain(|(path, is_dir)| !path.ends_with(".git") && !rules.ignore(&root.join(path), *is_dir));
            entries.sort_unstable();
            pending.extend(entries.into_iter().rev().map(|(path, is_dir)| (path, is_dir, rules.clone())));
        } else if glob.as_ref().is_none_or(|glob| glob.matches(&path, &start)) && visit(&path).is_break() {
            break;
        }
    }
    call.proceed()
}

pub(super) fn check_pattern(pattern: &str) -> Result<(), String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("The pattern is longer than {} KiB.", MAX_PATTERN_BYTES >> 10));
    }
    Ok(())
}

/// A folder's regular files and folders, and whether each is a folder.
fn entries(call: &Call, folder: &Path) -> Vec<(PathBuf, bool)> {
    let entries = call.folder.dir.read_dir(or_dot(folder)).into_iter().flatten().map_while(Result::ok);
    let typed = entries.take_while(|_| call.proceed().is_ok()).filter_map(|entry| {
        // Some file systems give no types in a listing.
        let listed = entry.file_type().ok().filter(|kind| kind.is_dir() || kind.is_file());
        let kind = listed.or_else(|| Some(entry.metadata().ok()?.file_type()))?;
        (kind.is_dir() || kind.is_file()).then(|| (folder.join(entry.file_name()), kind.is_dir()))
    });
    typed.collect()
}

/// The ignore files that apply in a folder, outermost first, each with the absolute path that its rules start from.
#[derive(Clone, Default)]
struct Rules(Rc<Vec<(PathBuf, Rc<Gitignore>)>>);

impl Rules {
    /// The repository's own list, and the files above a workspace that is a subfolder. None if they ignore all of it.
    fn around(call: &Call) -> Self {
        let root = &call.folder.root;
        let Ok(Repository { top, shared, .. }) = Repository::of(root, call.data_dir.as_deref()) else {
            return Self::default();
        };
        let read = |folder: &Path, file: &str| Folder::open(folder, None).ok()?.read(Path::new(file)).ok();
        let (mut rules, mut folder) = (Self::default().with(&top, read(&shared, "info/exclude")), top.clone());
        for step in root.strip_prefix(&top).into_iter().flatten() {
            rules = rules.with(&folder, read(&folder, ".gitignore"));
            folder.push(step);
            if rules.ignore(&folder, true) {
                return Self::default();
            }
        }
        rules
    }

    fn within(self, call: &Call, folder: &Path) -> Self {
        self.with(&call.folder.root.join(folder), call.folder.read(&folder.join(".gitignore")).ok())
    }

    fn with(mut self, folder: &Path, content: Option<Vec<u8>>) -> Self {
        let Some(content) = content else { return self };
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
            // Git, too, passes over a line that it cannot parse.
            let _ = builder.add_line(None, line);
        }
        Rc::make_mut(&mut self.0).extend(builder.build().map(|rules| (folder.to_owned(), Rc::new(rules))));
        self
    }

    fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let verdict = self.0.iter().rev().find_map(|(folder, rules)| {
            Some(rules.matched(path.strip_prefix(folder).ok()?, is_dir)).filter(|verdict| !verdict.is_none())
        });
        verdict.is_some_and(|verdict| verdict.is_ignore())
    }
}

struct Glob {
    matcher: GlobSet,
    excludes: bool,
}

impl Glob {
    /// As in ripgrep, a pattern without a slash matches at any depth, and `!` turns it around.
    fn new(call: &Call, pattern: &str) -> Result<Self, String> {
        check_pattern(pattern)?;
        let (excludes, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let root = format!("{}/", call.folder.root.display());
        let relative = match pattern.strip_prefix(&root).or_else(|| pattern.strip_prefix("./")) {
            Some(rest) => rest.into(),
            None if pattern.starts_with('/') || pattern.starts_with("../") => {
                return Err(format!("{pattern} is outside the folder searched. Give a pattern relative to `path`."));
            }
            None if pattern.contains('/') => pattern.into(),
            None => format!("**/{pattern}"),
        };
        let glob = GlobBuilder::new(&relative).literal_separator(true).empty_alternates(true).build();
        // A set reports a pattern that is too complex, where a single matcher panics.
        let matcher = glob.and_then(|glob| GlobSet::new([glob]));
        Ok(Self { matcher: matcher.map_err(|error| format!("Invalid glob: {}", error.kind()))?, excludes })
    }

    /// Models write patterns from the workspace as often as from the folder searched.
    fn matches(&self, path: &Path, start: &Path) -> bool {
        let matches =
            self.matcher.is_match(path) || path.strip_prefix(start).is_ok_and(|path| self.matcher.is_match(path));
        matches != self.excludes
    }
}
