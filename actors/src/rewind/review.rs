//! The net change of each file, for one task or for a tree's shared workspace.

use entity::MessageId;
use entity::rewind::RewindScope;
use protocol::Error;
use protocol::changes::{ChangesPage, ChangesReply, ChangesRequest};
use protocol::wire::ChangesQuery;

use super::transport::{ChangesClient, unexpected_reply};
use super::{for_workspace, unrecorded_paths};

const DEFAULT_FILES: u32 = 100;
const MAX_FILES: u32 = 500;

/// What has been taken back is left out.
pub(crate) async fn changes_page(client: &ChangesClient<'_>, query: ChangesQuery) -> Result<ChangesPage, Error> {
    let (store, tree) = (&client.services.store, client.root.id);
    let (mut scope, mut incomplete) = (RewindScope::Since(MessageId(0)), None);
    if let Some(id) = query.task_id {
        let task = store.task(id).await?.map(|task| task.row).filter(|row| row.parent_session_id == tree);
        let task = task.ok_or_else(|| Error::NotFound(format!("Session {tree} has no task {id}.")))?;
        scope = RewindScope::Task { child: task.child_session_id, first_task: task.first_task() };
        incomplete = task.changes_incomplete;
    }
    let mut changes = store.recorded_changes(tree, scope).await?;
    let not_recorded = unrecorded_paths(client, scope, &changes).await?.len();
    let page = ChangesPage { not_recorded, incomplete, ..ChangesPage::default() };
    changes.retain(|change| change.rewind_id.is_none() && scope.child().is_none_or(|child| change.session_id == child));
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
