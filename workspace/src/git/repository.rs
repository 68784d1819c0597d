//! Finds the repository that a workspace is in. What is found gets opened to Git, so a command must not be able to
//! steer the search to a repository of someone else's.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::folder::Folder;

const MAX_POINTER_BYTES: u64 = 8 << 10;
const MAX_PACKED_BYTES: u64 = 64 << 20;

/// All three paths are free of symbolic links.
#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The checkout's root.
    pub top: PathBuf,
    /// Holds this checkout's `HEAD` and index.
    pub own: PathBuf,
    /// Holds the objects and branches. The same as `own`, unless the checkout is a linked worktree.
    pub shared: PathBuf,
}

impl Repository {
    /// Blocks. A managed workspace is never part of a repository around the data folder.
    pub fn of(workspace: &Path, data_dir: Option<&Path>) -> io::Result<Self> {
        let workspace = workspace.canonicalize()?;
        let mut folders = workspace.ancestors().take_while(|folder| Some(*folder) != data_dir);
        let found = folders.find_map(|top| Some((top, top.join(".git").symlink_metadata().ok()?)));
        match found.ok_or_else(|| io::Error::other("the workspace is not in a Git repository"))? {
            (top, _) if data_dir.is_some_and(|data_dir| data_dir.starts_with(top)) => {
                Err(io::Error::other("the repository contains the server's data"))
            }
            (top, kind) if kind.is_dir() => {
                Ok(Self { top: top.into(), own: top.join(".git"), shared: top.join(".git") })
            }
            (top, _) => Self::linked(top)
                .ok_or_else(|| io::Error::other("its `.git` is neither a folder nor the link of a Git worktree")),
        }
    }

    /// The commit that is checked out, or the branch's name while it has none. Read without running Git.
    pub fn head(&self) -> Option<String> {
        let head = pointer(&self.own, "HEAD")?;
        let Some(branch) = head.strip_prefix("ref: ") else { return Some(head) };
        let packed = || {
            let file = Folder::open(&self.shared, None).ok()?.open_file(Path::new("packed-refs")).ok()?;
            let mut lines = BufReader::new(file.take(MAX_PACKED_BYTES)).lines().map_while(Result::ok);
            lines.find_map(|line| Some(line.split_once(' ').filter(|(_, name)| *name == branch)?.0.to_owned()))
        };
        let commit = pointer(&self.shared, branch).or_else(packed);
        Some(commit.unwrap_or_else(|| branch.into()))
    }

    /// A command can write the link, but not the repository's own record that leads back to it.
    fn linked(top: &Path) -> Option<Self> {
        let own = top.join(pointer(top, ".git")?.strip_prefix("gitdir: ")?).canonicalize().ok()?;
        let leads_back = own.join(pointer(&own, "gitdir")?).canonicalize().ok()? == top.join(".git");
        let shared = own.parent().filter(|list| list.ends_with("worktrees"))?.parent()?.to_owned();
        (leads_back && !own.starts_with(top) && shared.join("objects").is_dir()).then(|| Self {
            top: top.into(),
            own,
            shared,
        })
    }
}

fn pointer(folder: &Path, name: &str) -> Option<String> {
    let file = Folder::open(folder, None).ok()?.open_file(Path::new(name)).ok()?;
    Some(io::read_to_string(file.take(MAX_POINTER_BYTES)).ok()?.trim_end().into())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_repository_is_found_only_where_a_command_could_not_have_pointed() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for folder in ["main/.git/worktrees/a", "main/src", "main/data/managed", "linked", "forged", "aliased"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::create_dir(root.join("main/.git/objects")).unwrap();
        fs::write(root.join("main/.git/worktrees/a/gitdir"), "../../../../linked/.git\n").unwrap();
        for folder in ["linked", "forged"] {
            fs::write(root.join(folder).join(".git"), "gitdir: ../main/.git/worktrees/a\n").unwrap();
        }
        std::os::unix::fs::symlink("../main/.git", root.join("aliased/.git")).unwrap();

        for (workspace, data_dir, is_found) in [
            ("main", "data", true),
            ("main/src", "data", true),
            ("linked", "data", true),
            ("forged", "data", false),
            ("aliased", "data", false),
            ("main/data/managed", "main/data", false),
            ("main/src", "main/data", false),
        ] {
            let found = Repository::of(&root.join(workspace), Some(&root.join(data_dir))).ok();
            assert_eq!(found.map(|found| found.shared), is_found.then(|| root.join("main/.git")), "{workspace}");
        }
    }
}
