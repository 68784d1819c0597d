//! The net change of each file, for one task, for one child or for a tree's shared workspace.

use entity::rewind::RewindScope;
use entity::{MessageId, execution};
use protocol::Error;
use protocol::changes::{ChangesPage, ChangesReply, ChangesRequest};
use protocol::wire::ChangesQuery;
use store::MAX_CHANGES;

use super::transport::{ChangesClient, unexpected_reply};
use super::{for_workspace, unrecorded_paths};

const DEFAULT_FILES: u32 = 100;
const MAX_FILES: u32 = 500;

/// What has been taken back is left out.
pub(crate) async fn changes_page(client: &ChangesClient<'_>, query: ChangesQuery) -> Result<ChangesPage, Error> {
    let (store, tree) = (&client.services.store, client.root.id);
    let (mut page, mut changes) = (ChangesPage::default(), Vec::new());
    for (scope, incomplete) in scopes(client, &query).await? {
        let mut found = store.recorded_changes(tree, scope).await?;
        page.not_recorded += unrecorded_paths(client, scope, &found).await?.len();
        page.incomplete = page.incomplete.or(incomplete);
        found.retain(|change| {
            change.rewind_id.is_none() && scope.child().is_none_or(|child| change.session_id == child)
        });
        changes.extend(found);
        if changes.len() as u64 > MAX_CHANGES {
            return Err(Error::TooLarge(format!("That is more than {MAX_CHANGES} changes. Choose one task.")));
        }
    }
    let Some(first) = changes.first() else { return Ok(page) };

    let offset = query.offset.unwrap_or(0) as usize;
    let limit = query.limit.unwrap_or(DEFAULT_FILES).clamp(1, MAX_FILES) as usize;
    let request = ChangesRequest::NetChanges { changes: changes.iter().map(for_workspace).collect(), offset, limit };
    let ChangesReply::NetChanges(net) = client.ask(&client.workspace_of(first).await?, request).await? else {
        return Err(unexpected_reply());
    };
    let next_offset = Some(offset + net.files.len()).filter(|next| *next < net.total);
    Ok(ChangesPage { files: net.files, total: net.total, next_offset, ..page })
}

/// Oldest first, each with why some of its changes are not known.
async fn scopes(client: &ChangesClient<'_>, query: &ChangesQuery) -> Result<Vec<(RewindScope, Option<String>)>, Error> {
    let (store, tree) = (&client.services.store, client.root.id);
    let scope = |task: execution::Model| {
        (RewindScope::Task { child: task.child_session_id, first_task: task.first_task() }, task.changes_incomplete)
    };
    if let Some(id) = query.task_id {
        let task = store.task(id).await?.map(|task| task.row).filter(|row| row.parent_session_id == tree);
        return Ok(vec![scope(task.ok_or_else(|| Error::NotFound(format!("Session {tree} has no task {id}.")))?)]);
    }
    let Some(child) = query.child_session_id else { return Ok(vec![(RewindScope::Since(MessageId(0)), None)]) };
    let mut scopes = Vec::new();
    for first_task in store.first_tasks(tree, child).await? {
        scopes.extend(store.latest_of_task(tree, first_task).await?.map(scope));
    }
    if scopes.is_empty() {
        Err(Error::NotFound(format!("Session {tree} has no subagent {child}.")))
    } else {
        Ok(scopes)
    }
}
