//! The object stores that a repository borrows from, as after `git clone --reference`.
//!
//! A command can add to that list, and would then get to read any repository on the machine. So a workspace keeps the
//! stores that it had before its first call.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Repository;
use crate::folder::Folder;

/// Git follows no more.
const MAX_DEPTH: usize = 6;
const MAX_STORES: usize = 32;
const MAX_LIST_BYTES: u64 = 64 << 10;

/// `workspace` is canonical. Blocks.
pub(super) fn trusted(workspace: &Path, data_dir: Option<&Path>) -> Vec<PathBuf> {
    // An executor has no sandbox.
    let Some(data_dir) = data_dir else { return Vec::new() };
    let folder = data_dir.join("alternates");
    let file = folder.join(format!("{:.32x}", Sha256::digest(workspace.as_os_str().as_encoded_bytes())));
    if let Ok(known) = fs::read_to_string(&file) {
        return known.lines().map(PathBuf::from).collect();
    }
    let mut stores = Repository::of(workspace, Some(data_dir)).map(|it| listed(&it)).unwrap_or_default();
    stores.retain(|store| !store.starts_with(data_dir) && !data_dir.starts_with(store));
    let text: String = stores.iter().map(|store| format!("{}\n", store.display())).collect();
    let noted = fs::create_dir_all(folder).and_then(|()| File::create_new(file)?.write_all(text.as_bytes()));
    if noted.is_ok() { stores } else { Vec::new() }
}

fn listed(repository: &Repository) -> Vec<PathBuf> {
    let (mut stores, mut level) = (Vec::new(), vec![repository.shared.join("objects")]);
    for _ in 0..MAX_DEPTH {
        level = level.iter().flat_map(|store| listed_in(store).unwrap_or_default()).take(MAX_STORES).collect();
        stores.extend(level.iter().cloned());
    }
    stores
}

fn listed_in(store: &Path) -> Option<Vec<PathBuf>> {
    let file = Folder::open(store, None).ok()?.open_file(Path::new("info/alternates")).ok()?;
    let list = std::io::read_to_string(file.take(MAX_LIST_BYTES)).ok()?;
    let stores = list.lines().filter(|line| !line.is_empty()).filter_map(|line| store.join(line).canonicalize().ok());
    Some(
        stores
            .filter(|store| store.join("pack").is_dir() && store.to_str().is_some_and(|it| !it.contains('\n')))
            .collect(),
    )
}
