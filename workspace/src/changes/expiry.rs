//! Removes contents that are older than `undo_days`, and snapshots that nobody uses.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

/// A snapshot is made a moment before it is locked.
const SNAPSHOT_GRACE: Duration = Duration::from_secs(1);

/// `trees` has a folder for each tree.
pub(super) fn remove_old_contents(trees: &Path, max_age: Duration) {
    for tree in fs::read_dir(trees).into_iter().flatten().flatten() {
        let is_unused = is_older(&tree, max_age);
        for file in fs::read_dir(tree.path()).into_iter().flatten().flatten().filter(|file| is_older(file, max_age)) {
            let _ = fs::remove_file(file.path());
        }
        if is_unused {
            let _ = fs::remove_dir(tree.path());
        }
    }
}

/// Those of a process that was killed. A call that is yet to be recovered has its own link to its snapshot.
pub(super) fn remove_abandoned_snapshots(snapshots: &Path) {
    for entry in fs::read_dir(snapshots).into_iter().flatten().flatten() {
        let is_begun = entry.metadata().is_ok_and(|metadata| metadata.len() > 0) || is_older(&entry, SNAPSHOT_GRACE);
        if is_begun && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_older(entry: &fs::DirEntry, age: Duration) -> bool {
    let modified = entry.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|elapsed| elapsed >= age))
}
