//! Gives a new worktree the parent's ignored files, which a checkout lacks: `node_modules`, `.venv`, `.env`.
//!
//! An ignored folder becomes a real one, since Git's pattern for a folder does not match a link. What is in it is
//! linked to the parent's, which the child can read and not change. Small files are copied.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use entity::agent::Worktree;

use crate::folder::Folder;

/// Builds write in these, so the child makes its own.
#[rustfmt::skip]
const OUTPUTS: &[&str] = &[
    "target", "build", "_build", ".build", "dist", "out", "obj", "coverage", "htmlcov", "tmp", "log", "logs", "__pycache__",
    ".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".gradle", ".next", ".nuxt",
    ".output", ".svelte-kit", ".turbo", ".parcel-cache", ".vite", ".vite-temp", ".tmp", ".zig-cache", "zig-out", ".idea",
];
const MAX_COPIED_FILE_BYTES: u64 = 1 << 20;
const MAX_COPIED_BYTES: u64 = 64 << 20;
/// Each is a rule of the sandbox, for every command.
const MAX_READABLE: usize = 256;
const MAX_ENTRIES: usize = 20_000;

struct Linker {
    parent: Folder,
    child: Folder,
    copied_bytes: u64,
    entries: usize,
}

/// `status` is the output of `git status --porcelain --ignored=matching`. Returns the paths of the parent's that the
/// links lead to. Blocks.
pub(super) fn provide(worktree: &Worktree, status: &[Vec<u8>]) -> io::Result<Vec<PathBuf>> {
    let open = |folder| Folder::open(folder, None).map_err(io::Error::other);
    let mut linker =
        Linker { parent: open(&worktree.checkout)?, child: open(&worktree.folder)?, copied_bytes: 0, entries: 0 };
    let ignored = status.iter().filter_map(|line| Some(Path::new(OsStr::from_bytes(line.strip_prefix(b"!! ")?))));
    // A folder such as `.venv` ignores itself from within.
    let whole = |path: &Path| {
        let is_untracked = |folder: &&Path| folder.file_name().is_some() && !linker.child.dir.exists(folder);
        path.parent().filter(|_| path.ends_with(".gitignore")).filter(is_untracked).unwrap_or(path).to_owned()
    };
    let mut paths: BTreeSet<_> =
        ignored.map(whole).filter(|path| path.to_str().is_some() && !is_output(path)).collect();
    let all = paths.clone();
    paths.retain(|path| !path.ancestors().skip(1).any(|folder| all.contains(folder)));
    let mut paths = Vec::from_iter(paths);
    paths.sort_by_key(|path| path.iter().count());

    let mut readable = Vec::new();
    for path in paths {
        match linker.provide(&path, &worktree.subfolder, readable.len() < MAX_READABLE) {
            Ok(is_linked) => readable.extend(is_linked.then(|| worktree.checkout.join(&path))),
            Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
            Err(error) => tracing::warn!("A worktree lacks the ignored {}: {error}", path.display()),
        }
    }
    Ok(readable)
}

impl Linker {
    /// Whether it made links to the parent's path.
    fn provide(&mut self, path: &Path, workspace: &Path, may_link: bool) -> io::Result<bool> {
        let metadata = self.parent.dir.symlink_metadata(path)?;
        let has = |name| self.parent.dir.exists(path.join(name));
        // A file above the workspace is no dependency, and may be a secret. A repository is another's work.
        if metadata.is_dir() && (has(".git") || (has("CACHEDIR.TAG") && !has("pyvenv.cfg")))
            || !metadata.is_dir() && !path.starts_with(workspace)
        {
            return Ok(false);
        }
        if !may_link && (metadata.is_dir() || metadata.len() > MAX_COPIED_FILE_BYTES) {
            return Err(io::Error::other(format!("at most {MAX_READABLE} ignored folders are linked")));
        }
        self.child.dir.create_dir_all(path.parent().unwrap_or(path))?;
        if metadata.is_dir() { self.fill(path).map(|()| true) } else { self.add(path) }
    }

    fn fill(&mut self, folder: &Path) -> io::Result<()> {
        self.child.dir.create_dir_all(folder)?;
        for entry in self.parent.dir.read_dir(folder)? {
            let entry = entry?;
            let (name, is_folder) = (entry.file_name(), entry.file_type()?.is_dir());
            // A scope of npm's can hold links to the project's own packages. A package can be named `tmp` or `log`.
            match name.as_bytes().first() {
                Some(b'@') if is_folder => self.fill(&folder.join(name))?,
                Some(b'.') if is_output(Path::new(&name)) => {}
                _ => _ = self.add(&folder.join(name))?,
            }
        }
        Ok(())
    }

    /// Whether it made a link to the parent's path.
    fn add(&mut self, path: &Path) -> io::Result<bool> {
        let (parent, child) = (&self.parent, &self.child.dir);
        let metadata = parent.dir.symlink_metadata(path)?;
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(io::Error::other(format!("at most {MAX_ENTRIES} ignored files are provided")));
        }
        if child.symlink_metadata(path).is_ok() {
            return Ok(false);
        }
        if metadata.is_symlink() {
            // One that leads to the project's own code leads to the child's copy of it.
            return child.symlink_contents(parent.dir.read_link_contents(path)?, path).map(|()| false);
        }
        if !metadata.is_file() || metadata.len() > MAX_COPIED_FILE_BYTES.min(MAX_COPIED_BYTES - self.copied_bytes) {
            return child.symlink_contents(parent.root.join(path), path).map(|()| true);
        }
        self.copied_bytes += metadata.len();
        let mut copy = child.create(path)?;
        io::copy(&mut io::Read::take(parent.open_file(path)?, metadata.len()), &mut copy)?;
        copy.set_permissions(metadata.permissions())?;
        // So `make` does not take an old object for a new one.
        copy.into_std().set_modified(metadata.modified()?.into_std()).map(|()| false)
    }
}

fn is_output(path: &Path) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| OUTPUTS.contains(&name))
}
