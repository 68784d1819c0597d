//! Which paths of a workspace Git ignores. The rules apply with or without a repository.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::disk::{Disk, ancestors, join, open_file, split};
use crate::git::Repository;

pub(super) const RULES_FILE: &str = ".gitignore";
const MAX_RULES_BYTES: u64 = 1 << 20;
const MAX_REMEMBERED_FOLDERS: usize = 100_000;

/// Reads each file of rules once, when it is first needed.
pub(super) struct IgnoreRules {
    disk: Arc<Disk>,
    repository: Option<Repository>,
    /// An executor's data can lie in a workspace that is a home folder.
    kept_in: PathBuf,
    /// The rules that apply in each folder. None in one that is ignored.
    folders: HashMap<String, Option<Rules>>,
}

/// Outermost first, each with the folder that its patterns start from.
type Rules = Arc<Vec<(PathBuf, Arc<Gitignore>)>>;

impl IgnoreRules {
    pub fn new(disk: Arc<Disk>, repository: Option<Repository>, kept_in: PathBuf) -> Self {
        Self { disk, repository, kept_in, folders: HashMap::new() }
    }

    /// For when a file of rules has changed.
    pub fn forget(&mut self) {
        self.folders.clear();
    }

    /// Whether the folder is ignored, or lies in one that is.
    pub fn ignores_folder(&mut self, path: &str) -> bool {
        self.rules_in(path).is_none()
    }

    pub fn ignores_file(&mut self, path: &str) -> bool {
        self.rules_in(split(path).0).is_none_or(|rules| ignores(&rules, &self.disk.root.join(path), false))
    }

    /// What lies in an ignored folder is not remembered, however much a build writes there.
    fn rules_in(&mut self, folder: &str) -> Option<Rules> {
        if let Some(known) = self.folders.get(folder) {
            return known.clone();
        }
        if self.folders.len() >= MAX_REMEMBERED_FOLDERS {
            self.forget();
        }
        let mut rules = None;
        for step in [""].into_iter().chain(ancestors(folder)).chain([folder]) {
            if !self.folders.contains_key(step) {
                let found = self.read_rules(step, rules);
                self.folders.insert(step.into(), found);
            }
            rules = Some(self.folders[step].clone()?);
        }
        rules
    }

    /// `above` are those of the folder's parent. The root has none.
    fn read_rules(&self, folder: &str, above: Option<Rules>) -> Option<Rules> {
        let absolute = self.disk.root.join(folder);
        let around = match above {
            None => self.around_workspace(),
            Some(rules) if absolute == self.kept_in || ignores(&rules, &absolute, true) => return None,
            Some(rules) => rules,
        };
        Some(with(around, &absolute, read(&self.disk, &join(folder, RULES_FILE))))
    }

    /// The user's and the repository's own lists, and the files above a workspace that is a subfolder. None of them
    /// counts if they ignore the whole workspace.
    fn around_workspace(&self) -> Rules {
        let Some(Repository { top, shared, .. }) = &self.repository else { return Rules::default() };
        let read_in = |folder: &Path, path| read(&Disk::open(folder, MAX_RULES_BYTES).ok()?, path);
        let rules = with(Rules::default(), top, gitconfig_excludes_path().and_then(|path| fs::read(path).ok()));
        let (mut rules, mut folder) = (with(rules, top, read_in(shared, "info/exclude")), top.clone());
        for name in self.disk.root.strip_prefix(top).into_iter().flatten() {
            rules = with(rules, &folder, read_in(&folder, RULES_FILE));
            folder.push(name);
            if ignores(&rules, &folder, true) {
                return Rules::default();
            }
        }
        rules
    }
}

fn read(disk: &Disk, path: &str) -> Option<Vec<u8>> {
    let ((parent, name), mut content) = (split(path), Vec::new());
    open_file(disk.folder(parent).ok()?, name).ok()?.take(MAX_RULES_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}

fn with(mut rules: Rules, folder: &Path, content: Option<Vec<u8>>) -> Rules {
    let Some(content) = content else { return rules };
    let mut builder = GitignoreBuilder::new(".");
    for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
        // Git, too, passes over a line that it cannot parse.
        let _ = builder.add_line(None, line);
    }
    Arc::make_mut(&mut rules).extend(builder.build().map(|built| (folder.to_owned(), Arc::new(built))));
    rules
}

fn ignores(rules: &Rules, path: &Path, is_folder: bool) -> bool {
    let verdict = rules.iter().rev().find_map(|(folder, rules)| {
        Some(rules.matched(path.strip_prefix(folder).ok()?, is_folder)).filter(|verdict| !verdict.is_none())
    });
    verdict.is_some_and(|verdict| verdict.is_ignore())
}
