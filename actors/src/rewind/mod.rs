//! Takes a tree's recorded changes back, redoes them and reviews them, wherever its tools run.
//!
//! The parent decides when, and stores the intent. The files themselves are the business of `workspace::changes`.

mod notice;
mod recovery;
mod review;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::{BTreeSet, HashSet};

use chrono::{DateTime, Utc};
use entity::execution::BranchState;
use entity::rewind::{self, RewindScope};
use entity::{RecordedChangeId, SessionId, Status, message, recorded_change, session};
use protocol::changes::{
    ChangesReply, ChangesRequest, Direction, NotRewound, NotRewoundReason, RecordedChange, Rewind, Rewound,
};
use protocol::{Error, Refusal};
use store::{Ids, Task, Write};
use tokio_util::sync::CancellationToken;

use crate::services::Services;

pub(crate) use notice::{add_to_reply, describe};
pub(crate) use recovery::recover;
pub(crate) use review::changes_page;
pub(crate) use transport::ChangesClient;

/// A rewind, an undo or a redo that has been tried, and is not yet stored as finished.
pub(crate) struct FinishedRewind {
    pub intent: rewind::Model,
    pub result: Result<Rewound, Error>,
    /// The changes that were taken back, or redone.
    pub changes: Vec<RecordedChangeId>,
    /// Whose they are.
    pub sessions: BTreeSet<SessionId>,
    /// The latest execution of each task that they belong to, as it is now.
    pub tasks: Vec<Task>,
}

impl FinishedRewind {
    pub fn writes(&self) -> Vec<Write> {
        let intent = rewind::Model { is_finished: true, ..self.intent.clone() };
        let taken_back = Write::TakenBack(self.changes.clone(), (!intent.is_redo).then_some(intent.id));
        let work = self.tasks.iter().map(|Task { row, .. }| {
            // A running execution's branch is its child's to write.
            let branch = row.branch.clone().filter(|_| row.status != Status::Running);
            Write::Work { task: row.id, is_undone: row.is_undone, branch }
        });
        [Write::Rewind(intent), taken_back].into_iter().chain(work).collect()
    }

    /// For the inbox of each session whose files have changed under it. The parent's is left out if it learns otherwise.
    pub fn notices(&self, tells_parent: bool, ids: &Ids, now: DateTime<Utc>) -> Vec<message::Model> {
        let Some(rewound) = self.result.as_ref().ok().filter(|it| !it.rewound.is_empty() || !it.not_rewound.is_empty())
        else {
            return Vec::new();
        };
        let mut sessions = self.sessions.clone();
        sessions.remove(&self.intent.tree_id);
        sessions.extend(tells_parent.then_some(self.intent.tree_id));
        sessions
            .into_iter()
            .map(|session| notice::message(&self.intent, rewound, ids.message(), session, now))
            .collect()
    }
}

/// Safe to repeat until the result is stored, since it finds the same changes and gives them the same operation.
pub(crate) async fn carry_out(
    services: &Services,
    root: &session::Model,
    intent: rewind::Model,
    halt: &CancellationToken,
) -> FinishedRewind {
    let mut finished = FinishedRewind {
        intent,
        result: Ok(Rewound::default()),
        changes: Vec::new(),
        sessions: BTreeSet::new(),
        tasks: Vec::new(),
    };
    finished.result = attempt(&ChangesClient::new(services, root, halt), &mut finished).await;
    finished
}

async fn attempt(client: &ChangesClient<'_>, finished: &mut FinishedRewind) -> Result<Rewound, Error> {
    let (store, tree) = (&client.services.store, client.root.id);
    let rewind::Model { id, scope, is_redo, .. } = finished.intent;
    let mut changes = store.recorded_changes(tree, scope).await?;
    let unrecorded = if is_redo { BTreeSet::new() } else { unrecorded_paths(client, scope, &changes).await? };
    if changes.is_empty() && !unrecorded.is_empty() {
        return Err(Refusal::NotRecorded.because(format!("Nothing was taken back. {}", NotRewoundReason::NotRecorded)));
    }
    let latest_rewind = changes.iter().filter_map(|change| change.rewind_id).max();
    changes.retain(|change| {
        if is_redo {
            change.rewind_id.is_some() && change.rewind_id == latest_rewind
        } else {
            change.rewind_id.is_none()
        }
    });

    // A task's work can be both in its worktree and applied to the parent's files. An undo takes back the applying first.
    match scope {
        RewindScope::Task { .. } if changes.iter().any(|change| change.session_id == tree) => {
            changes.retain(|change| change.session_id == tree)
        }
        RewindScope::LatestTask { child } => changes.retain(|change| change.session_id == child),
        _ => {}
    }
    finished.sessions = changes.iter().map(|change| change.session_id).collect();

    let mut rewound = Rewound::default();
    if let Some(first) = changes.first() {
        let request = ChangesRequest::Rewind(Rewind {
            operation: id.to_string(),
            direction: if is_redo { Direction::Redo } else { Direction::Undo },
            changes: changes.iter().map(for_workspace).collect(),
            head: first.head.clone(),
        });
        let ChangesReply::Rewound(reply) = client.ask(&client.workspace_of(first).await?, request).await? else {
            return Err(transport::unexpected_reply());
        };
        rewound = reply;
    }
    let left: HashSet<_> = rewound.not_rewound.iter().map(|file| file.path.as_str()).collect();
    changes.retain(|change| !left.contains(change.path.as_str()));
    finished.changes = changes.iter().map(|change| change.id).collect();
    finished.tasks = tasks_afterwards(client, &changes, is_redo).await?;
    rewound.not_rewound.extend(unrecorded.into_iter().map(|path| NotRewound::new(path, NotRewoundReason::NotRecorded)));
    Ok(rewound)
}

async fn tasks_afterwards(
    client: &ChangesClient<'_>,
    changes: &[recorded_change::Model],
    is_redo: bool,
) -> Result<Vec<Task>, Error> {
    let (Services { store, runner, .. }, tree) = (client.services, client.root.id);
    let paths: HashSet<_> = changes.iter().map(|change| &change.path).collect();
    let mut tasks = Vec::new();
    for first_task in changes.iter().filter_map(|change| change.first_task_id).collect::<BTreeSet<_>>() {
        let Some(mut row) = store.latest_of_task(tree, first_task).await? else { continue };
        row.is_undone = !is_redo;
        let child = row.child_session_id;
        let is_of_applying =
            changes.iter().any(|change| change.session_id == tree && change.first_task_id == Some(first_task));
        if let Some(branch) =
            row.branch.as_mut().filter(|branch| is_of_applying && branch.state != BranchState::Discarded)
        {
            branch.state = if is_redo { BranchState::Applied } else { BranchState::Open };
        }
        // A child that is at work commits its worktree when it ends.
        if changes.iter().any(|change| change.is_in_worktree)
            && store.latest_execution(tree, child).await?.is_some_and(|latest| latest.status != Status::Running)
            && let Some(worktree) = store.agent(child).await?.restrictions.worktree
        {
            let message = format!("{} task {}", if is_redo { "Redo" } else { "Take back" }, row.id);
            row.branch = Some(runner.git.commit(&worktree, &message).await);
        }
        let mut task = store.with_changes(row).await?;
        task.changes.retain(|change| is_redo || is_of_applying || !paths.contains(&change.path));
        tasks.push(task);
    }
    Ok(tasks)
}

/// The files that are listed as changed but have no record, as release 0.1.0 and its executors leave them.
async fn unrecorded_paths(
    client: &ChangesClient<'_>,
    scope: RewindScope,
    changes: &[recorded_change::Model],
) -> Result<BTreeSet<String>, Error> {
    let (store, tree) = (&client.services.store, client.root.id);
    let execution = match scope {
        RewindScope::Task { first_task, .. } => store.latest_of_task(tree, first_task).await?,
        RewindScope::LatestTask { child } => store.latest_execution(tree, child).await?,
        // A turn's messages also list what an earlier turn's children and worktrees did, which may well be recorded.
        RewindScope::Since(turn) if !store.has_recorded_changes(tree).await? => {
            return Ok(store.paths_listed_since(tree, turn).await?.into_iter().collect());
        }
        RewindScope::Since(_) => None,
    };
    let Some(execution) = execution else { return Ok(BTreeSet::new()) };
    let recorded: HashSet<_> = changes.iter().map(|change| &change.path).collect();
    let listed = store.with_changes(execution).await?.changes.into_iter().map(|change| change.path);
    Ok(listed.filter(|path| !recorded.contains(path)).collect())
}

fn for_workspace(row: &recorded_change::Model) -> RecordedChange {
    RecordedChange { path: row.path.clone(), versions: row.versions.clone() }
}
