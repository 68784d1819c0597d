//! The locks that are held from reading a file to replacing it, so that no other call's change is lost.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use parking_lot::{Mutex, MutexGuard};

/// Files share a fixed set.
static LOCKS: [Mutex<()>; 256] = [const { Mutex::new(()) }; 256];

/// Takes them in one order, so that two callers cannot wait for each other.
pub(super) fn lock(root: &Path, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<MutexGuard<'static, ()>> {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let indexes = paths.into_iter().map(|path| hasher.hash_one(root.join(path)) as usize % LOCKS.len());
    indexes.collect::<BTreeSet<_>>().into_iter().map(|index| LOCKS[index].lock()).collect()
}
