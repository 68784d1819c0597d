//! Finds the worktree of a task, for a parent that applies or discards its work.

use entity::agent::Worktree;
use entity::{SessionId, TaskId};
use protocol::{Error, Refusal, ToolOutput};
use tokio_util::sync::CancellationToken;
use workspace::ToolJob;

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
        Ok(worktree) => services.runner.run_for_task(job, worktree, cancel).await,
        Err(refusal) => {
            ToolOutput { text: refusal.to_tool_result().to_string(), is_error: true, ..ToolOutput::default() }
        }
    }
}

/// Refused while the task's child works there, on this task or a later one.
pub(crate) async fn idle_worktree(services: &Services, parent: SessionId, id: TaskId) -> Result<Box<Worktree>, Error> {
    let store = &services.store;
    let task = store.task(id).await?.filter(|task| task.row.parent_session_id == parent);
    let missing =
        || Refusal::NotFound.because(format!("You have no task {id}. check_subagent without an id lists yours."));
    let child = task.ok_or_else(missing)?.row.child_session_id;
    let worktree = store.agent(child).await?.restrictions.worktree.ok_or_else(|| {
        Refusal::InvalidArguments
            .because(format!("Task {id} has no worktree: its changes are already in the workspace."))
    })?;
    match store.session(child).await?.and_then(|row| row.run) {
        Some(_) => {
            Err(Refusal::Conflict.because(format!("Subagent {child} is still running. Wait for it, or cancel it.")))
        }
        None => Ok(worktree),
    }
}
