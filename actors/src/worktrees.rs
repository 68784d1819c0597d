//! Finds the worktree of a task, for a parent that applies or discards its work.

use entity::agent::Worktree;
use entity::execution::{self, BranchState};
use entity::{SessionId, Status, TaskId, session};
use protocol::changes::CallKey;
use protocol::{Error, Refusal, ToolOutput};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use workspace::{Confinement, ToolJob};

use crate::services::Services;

/// The task whose worktree the call needs.
pub(crate) fn named_task(job: &ToolJob) -> Option<TaskId> {
    workspace::tools::find(&job.tool)?.task(&job.arguments)
}

/// Runs a call of `session`, with the worktree of the task that the call names.
pub(crate) async fn run_tool(
    services: &Services,
    session: SessionId,
    job: ToolJob,
    cancel: CancellationToken,
) -> ToolOutput {
    let Some(task) = named_task(&job) else {
        return services.runner.run(job, cancel).await;
    };
    match idle_worktree(services, session, task).await {
        Ok((task, worktree)) => {
            let output = services.runner.run_for_task(job, worktree, cancel).await;
            ToolOutput { applied: (!output.is_error).then_some(task), ..output }
        }
        Err(refusal) => {
            ToolOutput { text: refusal.to_tool_result().to_string(), is_error: true, ..ToolOutput::default() }
        }
    }
}

/// A client's `apply_changes`. The user asks for it in person, so no approval is needed.
pub(crate) async fn apply(services: &Services, parent: &session::Model, task: TaskId, call: String) -> ToolOutput {
    let job = ToolJob {
        tool: workspace::tools::APPLY_CHANGES.name().into(),
        arguments: json!({ "task_id": task }).to_string(),
        workspace: parent.workspace.clone().into(),
        confinement: Confinement::Sandboxed { network: false, read_only: false },
        seen: Default::default(),
        worktree: None,
        key: CallKey { tree: parent.id, call },
    };
    run_tool(services, parent.id, job, CancellationToken::new()).await
}

/// Returns the child's latest execution.
pub(crate) async fn discard(
    services: &Services,
    parent: SessionId,
    task: TaskId,
) -> Result<Box<execution::Model>, Error> {
    let (latest, worktree) = idle_worktree(services, parent, task).await?;
    services
        .runner
        .discard_worktree(&worktree)
        .await
        .map_err(|cause| Error::Conflict(format!("The worktree cannot be removed: {cause}")))?;
    Ok(latest)
}

/// With the child's latest execution, since its branch holds all its tasks. Refused while the child works there.
pub(crate) async fn idle_worktree(
    services: &Services,
    parent: SessionId,
    id: TaskId,
) -> Result<(Box<execution::Model>, Box<Worktree>), Error> {
    let store = &services.store;
    let task = store.task(id).await?.filter(|task| task.row.parent_session_id == parent);
    let missing =
        || Refusal::NotFound.because(format!("You have no task {id}. check_subagent without an id lists yours."));
    let child = task.ok_or_else(missing)?.row.child_session_id;
    let worktree = store.agent(child).await?.restrictions.worktree.ok_or_else(|| {
        Refusal::InvalidArguments
            .because(format!("Task {id} has no worktree: its changes are already in the workspace."))
    })?;
    let latest = store.latest_execution(parent, child).await?.ok_or_else(missing)?;
    match latest.status {
        Status::Running => {
            Err(Refusal::Conflict.because(format!("Subagent {child} is still running. Wait for it, or cancel it.")))
        }
        _ if is_discarded(&latest) => {
            Err(Refusal::Conflict.because(format!("The work of subagent {child} has been discarded.")))
        }
        _ => Ok((Box::new(latest), worktree)),
    }
}

pub(crate) fn is_discarded(task: &execution::Model) -> bool {
    task.branch.as_ref().is_some_and(|branch| branch.state == BranchState::Discarded)
}
