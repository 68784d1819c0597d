//! A parent's slow work: reading what it does not have in memory, worktrees and rewinds.

use std::time::Duration;

use entity::{EndReason, SessionId, SessionType, TaskId, UserId, session};
use protocol::changes::ChangesRequest;
use protocol::{Error, Refusal};
use serde_json::json;
use store::{Store, StoredChild, Task};
use tokio_util::sync::CancellationToken;

use super::{ParentJob, ParentJobResult};
use crate::rewind::{self, ChangesClient};
use crate::services::Services;
use crate::worktrees;

/// The finished executions that `check_subagent` lists.
pub(super) const LISTED_TASKS: u64 = 200;

/// How long a list of changes waits for an executor. Someone is looking at the screen meanwhile.
const REVIEW_WAIT: Duration = Duration::from_secs(3);

/// An execution as it is stored.
pub(crate) struct StoredTask {
    pub task: Task,
    /// If it was corrected, the execution that now stands in its place.
    pub successor: Option<Task>,
}

impl ParentJob {
    pub async fn run(self, services: &Services, row: &session::Model, halt: &CancellationToken) -> ParentJobResult {
        let (store, parent, user) = (&services.store, row.id, row.user_id);
        match self {
            Self::Child(id) => ParentJobResult::Child(id, child(store, id, parent, user).await.map(Box::new)),
            Self::Task(request, id) => {
                ParentJobResult::Task(request, task(store, id, parent, user).await.map(Box::new))
            }
            Self::Project(request) => ParentJobResult::Project(request, services.read_project(row, halt).await),
            Self::Worktree(request, agent, wanted) => {
                let folder = services.data_dir.join("worktrees").join(user.to_string());
                let made = services.runner.git.make_worktree(row.workspace.as_ref(), &folder, wanted, halt).await;
                ParentJobResult::Worktree(request, agent, made.map(Box::new))
            }
            Self::Discard(worktree) => {
                services.runner.remove_worktree_if_applied(&worktree).await;
                ParentJobResult::Nothing
            }
            Self::Rewind(intent) => {
                ParentJobResult::Rewind(Box::new(rewind::carry_out(services, row, intent, halt).await))
            }
            Self::RemoveContents => {
                // What an absent executor keeps expires after `undo_days`.
                let client = ChangesClient::new(services, row, halt).waiting_at_most(Duration::ZERO);
                _ = client.ask(&row.workspace, ChangesRequest::RemoveContents).await;
                ParentJobResult::Nothing
            }
            Self::Apply(request, task) => {
                let key = uuid::Uuid::new_v4().to_string();
                ParentJobResult::Applied(
                    request,
                    key.clone(),
                    Box::new(worktrees::apply(services, row, task, key).await),
                )
            }
            Self::DiscardWork(request, task) => {
                ParentJobResult::Discarded(request, worktrees::discard(services, parent, task).await)
            }
            Self::Changes(query, responder) => {
                let client = ChangesClient::new(services, row, halt).waiting_at_most(REVIEW_WAIT);
                let page = rewind::changes_page(&client, query).await;
                responder.send(page.map(|page| json!(page)));
                ParentJobResult::Nothing
            }
            Self::Tasks(request) => {
                ParentJobResult::Tasks(request, store.latest_tasks(parent, LISTED_TASKS).await.map_err(Into::into))
            }
        }
    }
}

async fn child(store: &Store, id: SessionId, parent: SessionId, user: UserId) -> Result<StoredChild, Error> {
    let Some(row) = store.session(id).await?.filter(|row| row.user_id == user) else {
        return Err(
            Refusal::NotFound.because(format!("There is no session {id}. check_subagent lists your subagents."))
        );
    };
    if row.session_type != SessionType::Subagent {
        let reason = format!("Session {id} is not a subagent. Use the child_session_id that spawn_subagent returned.");
        return Err(Refusal::NotASubagent.because(reason));
    }
    if row.parent_session_id != Some(parent) {
        return Err(Refusal::NotYourSubagent.because(format!("Subagent {id} belongs to another parent.")));
    }
    let session = store.load_session(row).await?;
    let is_discarded = session.agent.restrictions.worktree.is_some()
        && store.latest_execution(parent, id).await?.is_some_and(|latest| worktrees::is_discarded(&latest));
    Ok(StoredChild { session, task: None, is_discarded })
}

async fn task(store: &Store, id: TaskId, parent: SessionId, user: UserId) -> Result<StoredTask, Error> {
    match store.task(id).await?.filter(|task| task.row.user_id == user) {
        Some(task) if task.row.parent_session_id == parent => {
            let mut successor = None;
            if task.row.end_reason == Some(EndReason::Corrected)
                && let Some(row) = store.successor(&task.row).await?
            {
                successor = Some(store.with_changes(row).await?);
            }
            Ok(StoredTask { task, successor })
        }
        Some(_) => Err(Refusal::NotYourSubagent.because(format!("Task {id} belongs to another parent."))),
        None => {
            Err(Refusal::NotFound.because(format!("There is no task {id}. check_subagent without an id lists yours.")))
        }
    }
}
