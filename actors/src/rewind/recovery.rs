//! What comes between loading a tree and resuming its runs: lost records are fetched, and stored rewinds are finished.

use std::time::Duration;

use chrono::{SubsecRound, Utc};
use entity::rewind::{self, RewindScope};
use entity::{MessageId, Role, TaskId};
use protocol::Error;
use protocol::changes::{ChangesReply, ChangesRequest};
use store::{StoredChild, StoredSession, StoredTree, Write};
use tokio_util::sync::CancellationToken;

use super::{ChangesClient, carry_out};
use crate::executors;
use crate::record::{self, ChangeOwner};
use crate::services::Services;

/// How long a lost call's record is waited for. An executor that was there a moment ago is back sooner than this.
const EXECUTOR_RETURNS_WITHIN: Duration = Duration::from_secs(5);

/// Safe to repeat, wherever a crash cuts it short.
pub(crate) async fn recover(
    services: &Services,
    mut stored: StoredTree,
    halt: &CancellationToken,
) -> Result<StoredTree, Error> {
    let (store, root) = (&services.store, stored.parent.row.clone());

    // An executor that gave no id has no record either, and is not worth waiting for.
    let calls_wait = if root.executor.as_deref().is_some_and(executors::is_anonymous) {
        Duration::ZERO
    } else {
        EXECUTOR_RETURNS_WITHIN
    };
    let client = ChangesClient::new(services, &root, halt).waiting_at_most(calls_wait);
    let turn = stored.parent.history.iter().rfind(|row| row.role == Role::User).map_or(MessageId(0), |row| row.id);
    recover_calls(&client, &mut stored.parent, None, turn).await?;
    let mut intents = store.unfinished_rewinds(root.id).await?;
    for StoredChild { session, task, .. } in &mut stored.children {
        let Some(first_task) = task.as_ref().map(|task| task.row.first_task()) else { continue };
        recover_calls(&client, session, Some(first_task), turn).await?;

        // A cancel was stored with the wish to rewind, and the run had not yet stopped.
        let scope = RewindScope::Task { child: session.row.id, first_task };
        let wants_rewind = session.row.run.as_ref().and_then(|run| run.stop).is_some_and(|stop| stop.rewind);
        if wants_rewind && intents.iter().all(|intent| intent.scope != scope) {
            let (id, created_at) = (store.ids.rewind(), Utc::now().trunc_subsecs(6));
            let intent = rewind::Model { id, tree_id: root.id, scope, is_redo: false, is_finished: false, created_at };
            store.commit(vec![Write::Rewind(intent.clone())]).await?;
            intents.push(intent);
        }
    }

    for intent in intents {
        let finished = carry_out(services, &root, intent, halt).await;
        if halt.is_cancelled() {
            break;
        }
        if let Err(error @ Error::Unavailable(_)) = finished.result {
            return Err(error);
        }
        let mut notices = finished.notices(true, &store.ids, Utc::now().trunc_subsecs(6));
        if let Err(error) = &finished.result {
            notices.push(super::notice::unfinished(error, store.ids.message(), root.id));
        }
        let messages = notices.iter().map(|notice| Write::Message(Box::new(notice.clone())));
        store.commit(finished.writes().into_iter().chain(messages).collect()).await?;
        finished.apply_to(&mut stored, notices);
    }
    Ok(stored)
}

impl super::FinishedRewind {
    /// Makes what was loaded agree with what has just been stored.
    pub fn apply_to(&self, stored: &mut StoredTree, notices: Vec<entity::message::Model>) {
        let running = stored.children.iter_mut().filter_map(|child| child.task.as_mut());
        for task in running.chain(&mut stored.pending) {
            if let Some(now) = self.tasks.iter().find(|now| now.row.id == task.row.id) {
                task.clone_from(now);
            }
        }
        let children = stored.children.iter_mut().map(|child| &mut child.session);
        for session in children.chain([&mut stored.parent]) {
            session.inbox.extend(notices.iter().filter(|notice| notice.session_id == session.row.id).cloned());
            if let Ok(rewound) = &self.result {
                session.recovered.retain(|change| !rewound.rewound.contains(&change.path));
            }
        }
    }
}

/// A call or a background command that was working when the server died has no result, but the workspace knows what it had changed.
async fn recover_calls(
    client: &ChangesClient<'_>,
    session: &mut StoredSession,
    first_task: Option<TaskId>,
    turn: MessageId,
) -> Result<(), Error> {
    let (store, tree) = (&client.services.store, client.root.id);
    let started = session.row.run.as_ref().and_then(|run| run.started_call);
    let reply = session.history.iter().rfind(|row| row.tool_calls.is_some());
    let background = session.row.run.iter().flat_map(|run| run.background_calls.clone());
    for call in background.chain(reply.zip(started).map(|(reply, index)| record::call_key(reply.id, index))) {
        let recovered = client.ask(&session.row.workspace, ChangesRequest::Recover { call: call.clone() }).await;
        let Ok(ChangesReply::Recovered { changes, record }) = recovered else { continue };
        if !record.recorded.is_empty() && !store.has_recorded_call(tree, &call).await? {
            let is_in_worktree = session.agent.restrictions.worktree.is_some();
            let owner = ChangeOwner { tree, session: session.row.id, first_task, turn, is_in_worktree };
            store.commit(owner.writes(&call, record, &store.ids).collect()).await?;
        }
        session.recovered.extend(changes);
    }
    Ok(())
}
