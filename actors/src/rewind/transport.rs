//! Takes a request about changes to where a tree's tools run: this machine, or its executor.

use std::path::Path;
use std::time::Duration;

use entity::{ExecutionMode, recorded_change, session};
use protocol::changes::{self, ChangesReply, ChangesRequest};
use protocol::limits::seconds;
use protocol::wire::ToolExecute;
use protocol::wire::grown::{GrownEvent, TOOLS_VERSION, ToolExecuteDetails};
use protocol::{Error, Refusal, ToolOutput, frame};
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::executors::{Answer, ExecutorQuery};
use crate::services::Services;

const ANSWERED_WITHIN: Duration = Duration::from_secs(300);

pub(crate) struct ChangesClient<'a> {
    pub(super) services: &'a Services,
    pub(super) root: &'a session::Model,
    halt: &'a CancellationToken,
    executor_wait: Duration,
}

impl<'a> ChangesClient<'a> {
    pub fn new(services: &'a Services, root: &'a session::Model, halt: &'a CancellationToken) -> Self {
        Self { services, root, halt, executor_wait: seconds(services.limits.executor_wait_secs) }
    }

    /// For a request that is not worth the whole of `executor_wait_secs`.
    pub fn waiting_at_most(self, wait: Duration) -> Self {
        Self { executor_wait: self.executor_wait.min(wait), ..self }
    }

    /// The folder in which a change was made.
    pub(super) async fn workspace_of(&self, change: &recorded_change::Model) -> Result<String, Error> {
        if !change.is_in_worktree {
            return Ok(self.root.workspace.clone());
        }
        let child = self.services.store.session(change.session_id).await?;
        Ok(child.ok_or_else(|| Error::no_session(change.session_id))?.workspace)
    }

    pub async fn ask(&self, workspace: &str, request: ChangesRequest) -> Result<ChangesReply, Error> {
        if self.root.execution_mode == ExecutionMode::Cloud {
            return self
                .services
                .runner
                .answer(self.root.id, Path::new(workspace), request)
                .await
                .map_err(Error::Conflict);
        }
        let output = self.halt.run_until_cancelled(self.ask_executor(workspace, request)).await;
        match output.ok_or_else(Error::interrupted)?? {
            ToolOutput { is_error: true, text, .. } => Err(Error::Conflict(format!("The executor refused: {text}"))),
            ToolOutput { text, .. } => serde_json::from_str(&text).map_err(|_| unexpected_reply()),
        }
    }

    async fn ask_executor(&self, workspace: &str, request: ChangesRequest) -> Result<ToolOutput, Error> {
        let Services { executors, hub, store, .. } = self.services;
        // The tree may have been bound since it was loaded.
        let bound = store.session(self.root.id).await?.and_then(|row| row.executor);
        let query = ExecutorQuery { user: self.root.user_id, root: self.root.id, workspace, bound: bound.as_deref() };
        let executor = timeout(self.executor_wait, executors.find(&query, hub)).await.map_err(|_| {
            Refusal::NoExecutor
                .because("The session's executor is not connected. Start it with `midcourse local`, and try again.")
        })?;
        if executor.tools_version < TOOLS_VERSION {
            return Err(Refusal::NoExecutor.because(
                "The session's executor keeps no record of changes. `midcourse local` of this release does.",
            ));
        }
        let mut call = ToolExecuteDetails::from(ToolExecute {
            request_id: uuid::Uuid::new_v4().to_string(),
            tool_name: changes::TOOL_NAME.into(),
            arguments: json!(request).to_string(),
            workspace: workspace.into(),
            need_approval: false,
            seen: Default::default(),
        });
        call.tree_id = Some(self.root.id);
        let mut answers = executors.expect(&executor, &call.call.request_id);
        executor.watcher.send(frame::encode(&GrownEvent::ToolExecute(call).into(), Some(self.root.id), None));
        let answered = async {
            loop {
                tokio::select! {
                    biased;
                    answer = answers.next() => if let Answer::Finished(output) = answer { return Some(output) },
                    () = executor.watcher.until_closed() => return None,
                }
            }
        };
        timeout(ANSWERED_WITHIN, answered).await.ok().flatten().ok_or_else(|| {
            Refusal::NoExecutor
                .because("The executor did not answer, and may have done part of the work. Try again once it is back.")
        })
    }
}

pub(super) fn unexpected_reply() -> Error {
    Error::Conflict("The executor's answer was not understood. Run the same version of Midcourse on both sides.".into())
}
