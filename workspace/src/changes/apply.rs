//! Merges the work on a branch into a workspace's files: all of it, or nothing.

use std::collections::BTreeSet;
use std::io;

use entity::file_change::{FileVersion, Versions};
use protocol::changes::{NotRewound, RecordedChange};

use super::contents::Contents;
use super::disk::{Disk, ancestors};
use super::plan::Plan;
use super::replace::Replacement;
use super::syncs::Syncs;
use super::{Recorder, locks, merge};
use crate::git::{Unpacked, UnpackedDiff};

/// What applying does, or would do.
pub(crate) struct Applied {
    pub changed: Vec<String>,
    pub refused: Vec<NotRewound>,
}

impl Recorder {
    /// Recorded like any other write.
    pub fn apply(&self, work: &Unpacked) -> io::Result<Applied> {
        let (disk, mut contents) = (&self.workspace.disk, Contents::new(self.workspace.tree_folder.clone()));
        let changes = Work::read(work, disk, &mut contents)?;
        let _locks = locks::lock(&disk.root, changes.paths());
        let mut plan = changes.plan(disk, &mut contents);
        if !plan.refused.is_empty() {
            return Ok(Applied { changed: Vec::new(), refused: plan.refused });
        }
        let changing: Vec<_> = plan.changes().map(|(path, _)| path.clone()).collect();
        for path in &changing {
            self.open(path);
        }
        let written = Replacement::new(disk, &mut contents, &work.tip, &mut plan).carry_out(Syncs::default(), true);
        for path in &changing {
            self.close(path);
        }
        written.map(|()| Applied::of(plan))
    }

    /// Changes nothing.
    pub fn would_apply(&self, work: &Unpacked) -> io::Result<Applied> {
        let (disk, mut contents) = (&self.workspace.disk, Contents::new(work.scratch.path().join("contents")));
        Ok(Applied::of(Work::read(work, disk, &mut contents)?.plan(disk, &mut contents)))
    }
}

impl Applied {
    fn of(plan: Plan) -> Self {
        let files = plan.changes().filter(|(_, step)| step.from.is_file() || step.to.is_file());
        Self { changed: files.map(|(path, _)| path.clone()).collect(), refused: plan.refused }
    }
}

/// A branch's changes, before and after the commit that was applied last.
struct Work {
    earlier: Vec<RecordedChange>,
    later: Vec<RecordedChange>,
}

impl Work {
    fn read(work: &Unpacked, disk: &Disk, contents: &mut Contents) -> io::Result<Self> {
        Ok(Self { earlier: read(&work.earlier, disk, contents)?, later: read(&work.later, disk, contents)? })
    }

    fn paths(&self) -> BTreeSet<&str> {
        self.earlier.iter().chain(&self.later).map(|change| change.path.as_str()).collect()
    }

    /// A file that already has the earlier changes gets only the later ones, which may rework them.
    fn plan(&self, disk: &Disk, contents: &mut Contents) -> Plan {
        let all = [&self.earlier[..], &self.later].concat();
        let (earlier, later, all) = (merge::by_path(&self.earlier), merge::by_path(&self.later), merge::by_path(&all));
        Plan::new(disk, contents, &Vec::from_iter(self.paths()), |contents, path, current| {
            let mut with = |series: Option<&Vec<Versions>>| {
                let fitted = series.into_iter().flatten().map(|Versions { before, after, .. }| Versions {
                    before: in_mode_of(before, current),
                    after: in_mode_of(after, current),
                    ..Versions::default()
                });
                merge::with(contents, &fitted.collect::<Vec<_>>(), current)
            };
            match with(earlier.get(path)) {
                Ok(merged) if merged == *current => with(later.get(path)),
                // They have been edited since.
                Err(_) if !self.later.is_empty() => with(later.get(path)),
                _ => with(all.get(path)),
            }
        })
    }
}

fn read(diff: &UnpackedDiff, workspace: &Disk, contents: &mut Contents) -> io::Result<Vec<RecordedChange>> {
    let [old, new] = [&diff.old, &diff.new].map(|folder| Disk::open(folder, workspace.max_file_bytes));
    let (old, new) = (old?, new?);
    let mut version = |side: &Disk, path: &str| {
        let found = side.read(path)?;
        if let FileVersion::File { hash, .. } = &found.version {
            contents.keep(hash, &found.content)?;
        }
        io::Result::Ok(found.version)
    };
    let with_folders: BTreeSet<_> = diff.paths.iter().flat_map(|path| ancestors(path).chain([path.as_str()])).collect();
    let change = |path: &str| {
        let versions = Versions { before: version(&old, path)?, after: version(&new, path)?, ..Versions::default() };
        Ok(RecordedChange { path: path.into(), versions })
    };
    with_folders.into_iter().map(change).collect()
}

/// Of a mode, Git knows only whether a file is executable. The rest stays as the user has it.
fn in_mode_of(version: &FileVersion, current: &FileVersion) -> FileVersion {
    match (version, current) {
        (FileVersion::File { hash, mode }, FileVersion::File { mode: own, .. }) => {
            let mode = match (mode & 0o100, own & 0o100) {
                (wanted, has) if wanted == has => *own,
                (0, _) => own & !0o111,
                _ => own | (own & 0o444) >> 2,
            };
            FileVersion::File { hash: hash.clone(), mode }
        }
        (FileVersion::Folder { .. }, FileVersion::Folder { .. }) => current.clone(),
        _ => version.clone(),
    }
}
