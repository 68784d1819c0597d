//! Turns recorded changes into what people and models are shown: a list of files with their patches.

use std::collections::{HashMap, HashSet};

use entity::file_change::{FileVersion, Versions};
use protocol::changes::{NetChange, NetChanges, Record, RecordedChange};
use protocol::wire::FileChange;

use super::contents::{Contents, hash};
use super::journal::Journal;
use super::merge::{self, MAX_TEXT_BYTES, is_binary};
use crate::patch::{self, Budget};

/// In one result, and on one page.
const MAX_LISTED_FILES: usize = 1_000;

/// A call's record, and the visible list that follows from it.
pub(super) fn call_changes(journal: &mut Journal) -> (Vec<FileChange>, Record) {
    let (mut record, mut changes, mut budget) = (journal.record(), Vec::new(), Budget::default());
    let files = listed(&record.recorded);
    for (path, series) in files.iter().take(MAX_LISTED_FILES) {
        let versions = net(&mut journal.contents, series);
        changes.push(describe(&journal.contents, path, &versions, &mut budget).change);
    }
    record.left_out += (files.len() - changes.len()) as u64;
    (changes, record)
}

pub(super) fn net_changes(
    contents: &mut Contents,
    changes: &[RecordedChange],
    offset: usize,
    limit: usize,
) -> NetChanges {
    let mut files = listed(changes);
    let renames = renames(&files);
    let old_paths: HashSet<_> = renames.values().collect();
    files.retain(|(path, _)| !old_paths.contains(path));

    let (mut page, mut budget) = (Vec::new(), Budget::default());
    for (path, series) in files.iter().skip(offset).take(limit.min(MAX_LISTED_FILES)) {
        let (mut versions, renamed_from) = (net(contents, series), renames.get(path).map(|old| old.to_string()));
        if renamed_from.is_some() {
            versions.before = versions.after.clone();
        }
        page.push(NetChange { renamed_from, ..describe(contents, path, &versions, &mut budget) });
    }
    NetChanges { files: page, total: files.len() }
}

/// The files that the changes leave changed, each with its series of changes.
fn listed(changes: &[RecordedChange]) -> Vec<(&str, Vec<Versions>)> {
    merge::by_path(changes).into_iter().filter(|(_, series)| ends(series).is_listed()).collect()
}

/// The first and the last version of a series, which is not empty.
fn ends(series: &[Versions]) -> Versions {
    let is_uncertain = series.iter().any(|versions| versions.is_uncertain);
    Versions { before: series[0].before.clone(), is_uncertain, ..series[series.len() - 1].clone() }
}

/// Leaves out what others changed in between, or else is uncertain.
fn net(contents: &mut Contents, series: &[Versions]) -> Versions {
    let ends = ends(series);
    if series.len() == 1 {
        return ends;
    }
    match merge::without(contents, series, &ends.after) {
        Ok(before) => Versions { before, ..ends },
        Err(_) => Versions { is_uncertain: true, ..ends },
    }
}

/// The old path of each new file whose content is that of a deleted one. Empty files are all alike.
fn renames<'a>(files: &[(&'a str, Vec<Versions>)]) -> HashMap<&'a str, &'a str> {
    let (mut deleted, mut created, empty) = (HashMap::<_, Vec<_>>::new(), Vec::new(), hash(&[]));
    for (path, series) in files {
        match ends(series) {
            Versions { before: FileVersion::File { hash, .. }, after: FileVersion::Absent, .. } if hash != empty => {
                deleted.entry(hash).or_default().push(*path);
            }
            Versions { before: FileVersion::Absent, after: FileVersion::File { hash, .. }, .. } => {
                created.push((*path, hash));
            }
            _ => {}
        }
    }
    created.into_iter().rev().filter_map(|(path, hash)| Some((path, deleted.get_mut(&hash)?.pop()?))).collect()
}

fn describe(contents: &Contents, path: &str, versions: &Versions, budget: &mut Budget) -> NetChange {
    let read = |version: &FileVersion| match version {
        FileVersion::File { hash, .. } => contents.read(hash),
        FileVersion::Link { target } => Some(target.clone().into_bytes()),
        _ => Some(Vec::new()),
    };
    let (old, new) = (read(&versions.before), read(&versions.after));
    let both = || old.iter().chain(&new);
    let was_not_kept = [&versions.before, &versions.after].iter().any(|it| matches!(it, FileVersion::Oversized { .. }));
    let mut file = NetChange {
        change: FileChange {
            path: path.into(),
            r#type: versions.change_type(),
            lines_added: 0,
            lines_deleted: 0,
            patch_content: String::new(),
        },
        renamed_from: None,
        binary: both().any(|content| is_binary(content)),
        oversized: was_not_kept || both().any(|content| content.len() > MAX_TEXT_BYTES),
        content_missing: both().count() < 2,
        uncertain: versions.is_uncertain,
    };
    if let Some((old, new)) = old.zip(new).filter(|_| !file.binary && !file.oversized) {
        let (old, new) = (versions.before.is_file().then_some(&*old), versions.after.is_file().then_some(&*new));
        file.change = patch::describe_within(path, old, new, budget);
    }
    file
}
