//! What Git ignores in a folder that is searched.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Call;
use crate::folder::Folder;
use crate::git::Repository;

/// The ignore files that apply in a folder, outermost first, each with the absolute path that its rules start from,
/// which ends in a slash.
#[derive(Clone, Default)]
pub(super) struct IgnoreRules(Arc<Vec<(PathBuf, Arc<Gitignore>)>>);

impl IgnoreRules {
    /// Those of the folders above a path in the workspace.
    pub fn above(call: &Call, path: &Path) -> Self {
        let folders: Vec<_> = path.ancestors().skip(1).collect();
        folders.into_iter().rev().fold(Self::around(call), |rules, folder| rules.within(call, folder, folder))
    }

    /// Adds a folder's own file. `real_folder` is where it is, if a link leads there.
    pub fn within(self, call: &Call, folder: &Path, real_folder: &Path) -> Self {
        self.with(&call.folder.root.join(folder), call.folder.read(&real_folder.join(".gitignore")).ok())
    }

    pub fn ignore(&self, root: &Path, path: &Path, is_folder: bool) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let path = root.join(path);
        let verdict = self.0.iter().rev().find_map(|(folder, rules)| {
            // As bytes, since comparing paths step by step would take most of a walk's time.
            let below = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes())?;
            Some(rules.matched(OsStr::from_bytes(below), is_folder)).filter(|verdict| !verdict.is_none())
        });
        verdict.is_some_and(|verdict| verdict.is_ignore())
    }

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
            if rules.ignore(&folder, step.as_ref(), true) {
                return Self::default();
            }
            folder.push(step);
        }
        rules
    }

    fn with(mut self, folder: &Path, content: Option<Vec<u8>>) -> Self {
        let Some(content) = content else { return self };
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
            // Git, too, passes over a line that it cannot parse.
            let _ = builder.add_line(None, line);
        }
        let rules = builder.build().ok().filter(|rules| !rules.is_empty());
        Arc::make_mut(&mut self.0).extend(rules.map(|rules| (folder.join(""), Arc::new(rules))));
        self
    }
}
