//! Takes recorded changes back, or makes them again.
//!
//! A tree keeps a log of its rewinds. The plan is written before any file changes, so that a crash can be followed
//! through. A redo reverses what the undo really did, merges included, and so restores the files exactly.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use entity::file_change::Versions;
use protocol::changes::{Direction, NotRewoundReason, Rewind, Rewound};
use serde::{Deserialize, Serialize};

use super::attribution::Hold;
use super::contents::{Contents, hash};
use super::plan::{Plan, Step, failed};
use super::replace::Replacement;
use super::syncs::Syncs;
use super::{Workspace, locks, merge};

const LOG_FILE: &str = "rewinds";

#[derive(Serialize, Deserialize)]
struct Entry {
    operation: String,
    direction: Direction,
    /// A hash of each path's recorded changes, by which a redo finds their undo.
    subjects: BTreeMap<String, String>,
    plan: Plan,
    /// Present once the plan has been carried out.
    reply: Option<Rewound>,
}

#[derive(Default)]
struct History {
    /// The latest entry of this operation.
    own: Option<Entry>,
    /// What the undo of each subject did, until it is redone. Nothing, if the file was left as it was.
    undone: HashMap<String, Option<Step>>,
}

pub(super) fn rewind(workspace: &Workspace, request: &Rewind) -> io::Result<Rewound> {
    let (disk, series) = (&workspace.disk, merge::by_path(&request.changes));
    let _locks = locks::lock(&disk.root, series.keys());
    let mut contents = Contents::new(workspace.tree_folder.clone());
    let mut subjects = BTreeMap::new();
    for (path, series) in &series {
        subjects.insert(path.to_string(), hash(&serde_json::to_vec(&(path, series))?));
    }
    // A store that was restored from a backup can give an id again.
    let operation = hash(&serde_json::to_vec(&(&request.operation, request.direction, &subjects))?);
    let History { own, undone } = History::read(&contents, &operation)?;

    let is_resumed = own.is_some();
    let mut entry = own.unwrap_or_else(|| {
        let paths: Vec<_> = series.keys().copied().collect();
        let plan = Plan::new(disk, &mut contents, &paths, |contents, path, current| {
            let series = &series[path];
            match (request.direction, undone.get(&subjects[path])) {
                _ if series.iter().any(|versions| versions.is_uncertain) => Err(NotRewoundReason::Uncertain),
                (Direction::Undo, _) => merge::without(contents, series, current),
                (Direction::Redo, None) => merge::with(contents, series, current),
                (Direction::Redo, Some(None)) => Ok(current.clone()),
                (Direction::Redo, Some(Some(Step { from, to }))) => {
                    let undo = Versions { before: from.clone(), after: to.clone(), ..Versions::default() };
                    merge::without(contents, &[undo], current)
                }
            }
        });
        Entry { operation, direction: request.direction, subjects, plan, reply: None }
    });
    if let Some(reply) = entry.reply {
        return Ok(reply);
    }

    let mut syncs = Syncs::default();
    let changing: Vec<_> = entry.plan.changes().map(|(path, _)| path.clone()).collect();
    if !is_resumed
        && !changing.is_empty()
        && let Err(error) = append(&contents, &entry).and_then(|log| {
            syncs.add(log)?;
            syncs.add(File::open(&contents.folder)?)
        })
    {
        for path in &changing {
            entry.plan.refuse(failed(path, &error));
        }
    }
    let holds: Vec<_> = changing.iter().map(|path| Hold::new(&workspace.attribution, disk, path)).collect();
    Replacement::new(disk, &mut contents, &entry.operation, &mut entry.plan).carry_out(syncs, false)?;
    drop(holds);

    // Folders go and come with their files, and are not named.
    let is_file = |path: &str| series[path].iter().any(|it| it.before.is_file() || it.after.is_file());
    let was_left =
        |path: &str| entry.direction == Direction::Redo && matches!(undone.get(&entry.subjects[path]), Some(None));
    let mut reply = Rewound {
        rewound: entry.plan.steps.keys().filter(|path| is_file(path) && !was_left(path)).cloned().collect(),
        not_rewound: entry.plan.refused.iter().filter(|refusal| is_file(&refusal.path)).cloned().collect(),
        head_moved: request.head.is_some() && request.head != workspace.head(),
    };
    reply.not_rewound.sort_by(|a, b| a.path.cmp(&b.path));
    entry.reply = Some(reply.clone());
    // If this entry is lost, the plan alone leads to the same files and the same reply.
    if !series.is_empty()
        && let Err(error) = append(&contents, &entry)
    {
        tracing::warn!("The end of a rewind could not be noted: {error}");
    }
    Ok(reply)
}

/// An entry starts its own line, since a crash may have cut the one before short.
fn append(contents: &Contents, entry: &Entry) -> io::Result<File> {
    let mut line = vec![b'\n'];
    serde_json::to_writer(&mut line, entry)?;
    let mut log = contents.open(LOG_FILE, File::options().append(true).create(true))?;
    log.write_all(&line)?;
    Ok(log)
}

impl History {
    fn read(contents: &Contents, operation: &str) -> io::Result<Self> {
        let mut history = Self::default();
        let log = match File::open(contents.folder.join(LOG_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(history),
            other => other?,
        };
        for line in BufReader::new(log).split(b'\n') {
            match serde_json::from_slice::<Entry>(&line?) {
                Ok(entry) if entry.operation == operation => history.own = Some(entry),
                Ok(entry) if entry.reply.is_some() => history.learn(entry),
                _ => {}
            }
        }
        Ok(history)
    }

    fn learn(&mut self, mut entry: Entry) {
        for (path, subject) in entry.subjects {
            match (entry.direction, entry.plan.steps.remove(&path)) {
                (Direction::Undo, Some(step)) if step.from != step.to => _ = self.undone.insert(subject, Some(step)),
                (Direction::Undo, _) => _ = self.undone.entry(subject).or_default(),
                (Direction::Redo, Some(_)) => _ = self.undone.remove(&subject),
                (Direction::Redo, None) => {}
            }
        }
    }
}
