//! Works out what allowing a call would do, for whoever has to decide on it.

use std::time::Duration;

use entity::agent::AgentRestrictions;
use entity::message::ToolCall;
use entity::session;
use protocol::wire::{ApprovalDetails, Ask, ExecutionMode, FileChange, SessionId};
use protocol::{Error, ToolOutput};
use store::TreePolicy;
use tokio_util::sync::CancellationToken;
use workspace::tools::{PREVIEW_PREFIX, ToolEffect};
use workspace::{Confinement, ToolJob};

use super::{Client, root_of};
use crate::executors::{Executor, ExecutorQuery};
use crate::tools;
use crate::tools::permission::PermissionCheck;

const PREVIEW_TIMEOUT: Duration = Duration::from_secs(10);

impl Client {
    /// Of an approval that is open on this session. Nothing is changed.
    pub async fn approval_details(&self, id: SessionId, request_id: &str) -> Result<ApprovalDetails, Error> {
        let (row, services) = (self.readable(id).await?, self.services());
        let prompts = services.store.open_prompts(id).await?;
        let call = prompts.into_iter().find_map(|prompt| match prompt.ask {
            Ask::Approval(open) if prompt.session_id == id && open.request_id == request_id => {
                Some(ToolCall { id: open.tool_call_id, name: open.tool_name, arguments: open.arguments })
            }
            _ => None,
        });
        let call = call.ok_or_else(|| Error::NotFound("The session has no open approval with that id.".into()))?;

        let root = self.owned(root_of(&row)).await?;
        let (policy, restrictions) = (TreePolicy::of(&root), services.store.agent(id).await?.restrictions);
        let (effect, can_sandbox) = (tools::effect(&call.name), services.runner.sandbox().is_ok());
        let check = match effect {
            Some(effect) => PermissionCheck::of(effect, &call, &policy, row.execution_mode, can_sandbox, &restrictions),
            None => PermissionCheck::of_mcp(&call, &policy, false),
        };

        let mut details = ApprovalDetails::default();
        details.reason = check.reason_to_ask;
        details.needs_admin = check.needs_admin(row.execution_mode) && !self.user.is_admin;
        if matches!(effect, Some(ToolEffect::Writes)) {
            match self.preview(&root, &row, restrictions, call).await {
                Ok(change) => details.change = change,
                Err(error) => details.preview_error = Some(error),
            }
        }
        Ok(details)
    }

    async fn preview(
        &self,
        root: &session::Model,
        row: &session::Model,
        restrictions: AgentRestrictions,
        call: ToolCall,
    ) -> Result<Option<FileChange>, String> {
        let (tool, arguments) = (format!("{PREVIEW_PREFIX}{}", call.name), call.arguments);
        let output = async {
            if row.execution_mode == ExecutionMode::Local {
                return self.ask_executor(root, row, tool, arguments).await;
            }
            let job = ToolJob {
                tool,
                arguments,
                workspace: (&row.workspace).into(),
                confinement: Confinement::Sandboxed { network: false, read_only: true },
                seen: Default::default(),
                worktree: restrictions.worktree,
                key: Default::default(),
            };
            Ok(self.services().runner.run(job, CancellationToken::new()).await)
        };
        let output = tokio::time::timeout(PREVIEW_TIMEOUT, output).await;
        match output.map_err(|_| format!("The file was not read within {} s.", PREVIEW_TIMEOUT.as_secs()))?? {
            ToolOutput { is_error: true, text, .. } => Err(text),
            ToolOutput { text, .. } => serde_json::from_str(&text).map_err(|error| error.to_string()),
        }
    }

    async fn ask_executor(
        &self,
        root: &session::Model,
        row: &session::Model,
        tool_name: String,
        arguments: String,
    ) -> Result<ToolOutput, String> {
        let services = self.services();
        let wanted = ExecutorQuery {
            user: row.user_id,
            root: root.id,
            workspace: &row.workspace,
            bound: root.executor.as_deref(),
        };
        // Only `midcourse local` names its root. Another program would show its user a call that it does not know.
        let executor =
            services.executors.choose(&wanted, &services.hub).filter(|executor: &Executor| executor.root.is_some());
        let executor = executor.ok_or("No executor that can preview a change is connected.")?;
        Ok(services.executors.call(&executor, row, tool_name, arguments).await)
    }
}
