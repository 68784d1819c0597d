//! Carries a change over to a file that someone else may have changed too.

use std::collections::BTreeMap;

use entity::file_change::{FileVersion, Versions};
use protocol::changes::{NotRewoundReason, RecordedChange};
use similar::{DiffTag, TextDiff};

use super::contents::{Contents, hash};
use crate::patch::DIFF_DEADLINE;

/// The largest file that is merged or shown as a patch.
pub(super) const MAX_TEXT_BYTES: usize = 8 << 20;
/// The time that a merge takes grows with the square of this.
const MAX_MERGED_LINES: usize = 10_000;

/// Each path's changes, oldest first. Those that follow each other directly are joined, and those that end where they
/// began are dropped, so that only a version next to someone else's change has to be merged.
pub(super) fn by_path(changes: &[RecordedChange]) -> BTreeMap<&str, Vec<Versions>> {
    let mut paths = BTreeMap::<_, Vec<Versions>>::new();
    for RecordedChange { path, versions } in changes {
        let (series, mut versions) = (paths.entry(path.as_str()).or_default(), versions.clone());
        if let Some(earlier) = series.pop_if(|earlier| earlier.after == versions.before) {
            versions.before = earlier.before;
            versions.is_uncertain |= earlier.is_uncertain;
        }
        series.extend((versions.before != versions.after).then_some(versions));
    }
    paths.retain(|_, series| !series.is_empty());
    paths
}

/// What `current` would be without the changes.
pub(super) fn without(
    contents: &mut Contents,
    series: &[Versions],
    current: &FileVersion,
) -> Result<FileVersion, NotRewoundReason> {
    carry_all(contents, series.iter().map(|it| (&it.after, &it.before)).collect(), current)
}

/// What `current` would be with the changes.
pub(super) fn with(
    contents: &mut Contents,
    series: &[Versions],
    current: &FileVersion,
) -> Result<FileVersion, NotRewoundReason> {
    carry_all(contents, series.iter().rev().map(|it| (&it.before, &it.after)).collect(), current)
}

/// Takes the steps from the last, but prefers one that fits exactly: the changes of calls that overlap are stored in
/// the order in which the calls ended.
fn carry_all(
    contents: &mut Contents,
    mut steps: Vec<(&FileVersion, &FileVersion)>,
    current: &FileVersion,
) -> Result<FileVersion, NotRewoundReason> {
    let mut current = current.clone();
    while let Some(last) = steps.len().checked_sub(1) {
        let (from, to) = steps.remove(steps.iter().rposition(|(from, _)| **from == current).unwrap_or(last));
        current = carry(contents, from, to, current)?;
    }
    Ok(current)
}

fn carry(
    contents: &mut Contents,
    from: &FileVersion,
    to: &FileVersion,
    current: FileVersion,
) -> Result<FileVersion, NotRewoundReason> {
    use FileVersion::{File, Folder, Oversized};
    // Each bit that only the change has turned is turned.
    let merge_modes = |from: u32, to: u32, current: u32| current ^ ((from ^ to) & !(from ^ current));
    match (from, to, &current) {
        _ if current == *to => Ok(current),
        (Oversized { .. }, ..) | (_, Oversized { .. }, _) => Err(NotRewoundReason::Oversized),
        _ if current == *from => Ok(to.clone()),
        (File { hash: from, mode: from_mode }, File { hash: to, mode: to_mode }, File { hash, mode }) => {
            Ok(File { hash: merge_files(contents, from, to, hash)?, mode: merge_modes(*from_mode, *to_mode, *mode) })
        }
        (Folder { mode: from }, Folder { mode: to }, Folder { mode }) => {
            Ok(Folder { mode: merge_modes(*from, *to, *mode) })
        }
        (_, Folder { .. }, Folder { .. }) => Ok(current),
        (Folder { .. }, _, Folder { .. }) => Ok(to.clone()),
        _ => Err(NotRewoundReason::ChangedSince),
    }
}

/// Takes and gives hashes.
fn merge_files(contents: &mut Contents, from: &str, to: &str, current: &str) -> Result<String, NotRewoundReason> {
    if current == from {
        return Ok(to.into());
    }
    if current == to || from == to {
        return Ok(current.into());
    }
    let read = |hash| contents.read(hash).ok_or(NotRewoundReason::ContentMissing);
    let (from, to, current) = (read(from)?, read(to)?, read(current)?);
    let is_text = [&from, &to, &current].iter().all(|content| content.len() <= MAX_TEXT_BYTES && !is_binary(content));
    if !is_text || is_rewritten(&from, &to) || is_rewritten(&from, &current) {
        return Err(NotRewoundReason::ChangedSince);
    }
    let merged = diffy::merge_bytes(&from, &current, &to).map_err(|_| NotRewoundReason::ChangedSince)?;
    let hash = hash(&merged);
    contents.keep(&hash, &merged).map_err(|_| NotRewoundReason::WriteFailed)?;
    Ok(hash)
}

/// By Git's rule.
pub(super) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(8_000)].contains(&0)
}

fn is_rewritten(old: &[u8], new: &[u8]) -> bool {
    if memchr::memchr_iter(b'\n', old).chain(memchr::memchr_iter(b'\n', new)).count() <= MAX_MERGED_LINES {
        return false;
    }
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let diff = TextDiff::configure().timeout(DIFF_DEADLINE).diff_lines(&*old, &*new);
    let changed = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
    changed.map(|op| op.old_range().len() + op.new_range().len()).sum::<usize>() > MAX_MERGED_LINES
}
