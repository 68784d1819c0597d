//! Finds what a call had changed when its result was lost.

use std::io;
use std::time::SystemTime;

use entity::file_change::Versions;
use protocol::changes::{ChangesReply, Record, RecordedChange};

use super::attribution::{add_differences, no_snapshot};
use super::disk::{Disk, ancestors};
use super::journal::{Journal, Line};
use super::recorder::HEARTBEAT;
use super::snapshot::Snapshot;
use super::{Workspace, describe};

/// `restarted` is when this process began to run calls.
pub(super) fn recover(workspace: &Workspace, call: &str, restarted: SystemTime) -> io::Result<ChangesReply> {
    // Two calls can have been left with one snapshot.
    let _turn = workspace.attribution.lock();
    let disk = &workspace.disk;
    let Some((mut journal, last_alive)) = Journal::load(workspace.tree_folder.clone(), call)? else {
        return Ok(ChangesReply::Recovered { changes: Vec::new(), record: Record::default() });
    };
    // A command dies with its server, so a later change is someone else's, perhaps on top of the command's.
    let died = restarted.min(last_alive + 3 * HEARTBEAT);
    let is_later = |path: &str| changed_at(disk, path).is_none_or(|changed| changed > died);

    for (path, opened) in journal.open.clone() {
        match disk.read(&path) {
            Ok(now) => {
                journal.keep(&path, &now.version, &now.content);
                let versions = Versions { after: now.version, is_uncertain: is_later(&path), ..opened };
                journal.add(Line::Closed(RecordedChange { path, versions }));
            }
            Err(error) => journal.is_incomplete_because(|| format!("{path} cannot be read: {error}.")),
        }
    }
    if let Some(mark) = journal.snapshot {
        let mut rules = workspace.rules();
        let compared = Snapshot::load(journal.snapshot_path(), mark.length)
            .and_then(|mut snapshot| Ok((snapshot.refresh(disk, &mut rules)?, snapshot)));
        match compared {
            Ok((mut found, snapshot)) => {
                found.all.retain(|difference| !journal.held.contains(&difference.path));
                add_differences(&mut journal, &snapshot, &mut rules, &found, |path| mark.is_shared || is_later(path));
            }
            Err(error) => journal.is_incomplete_because(|| no_snapshot(&error)),
        }
        journal.add(Line::Snapshot(None));
    }
    let (changes, record) = describe::call_changes(&mut journal);
    Ok(ChangesReply::Recovered { changes, record })
}

/// Of a file that is gone, the nearest folder tells.
fn changed_at(disk: &Disk, path: &str) -> Option<SystemTime> {
    let mut nearest = [path].into_iter().chain(ancestors(path).rev()).chain(["."]);
    nearest.find_map(|path| disk.stamp(path).ok()?).map(|stamp| stamp.changed_at())
}
