//! Gets a LOCAL workspace's instructions, which are on another machine, from its executor.

use std::time::Duration;

use entity::session;
use protocol::wire::{Event, ToolExecute};
use serde_json::json;
use workspace::tools::EMPTY_FILE;

use super::project::{INSTRUCTION_FILES, MAX_INSTRUCTION_BYTES, introduce};
use crate::executors::{Answer, Executor, ExecutorQuery, Executors};
use crate::watch::Hub;

const ANSWERED_WITHIN: Duration = Duration::from_secs(10);
const UNREAD: &str = "\n\nIf the workspace has an AGENTS.md, or else a CLAUDE.md, read it first and follow it.";

/// Ready to be appended to a prompt. No session waits for an executor to connect: its model is told where to look.
pub(crate) async fn instructions(executors: &Executors, hub: &Hub, row: &session::Model) -> String {
    let wanted =
        ExecutorQuery { user: row.user_id, root: row.id, workspace: &row.workspace, bound: row.executor.as_deref() };
    // An executor that names no root may not be on the workspace's machine.
    let has_workspace = |executor: &Executor| executor.root.is_some() && executor.covers(&row.workspace);
    let Some(executor) = executors.choose(&wanted, hub).filter(has_workspace) else {
        return UNREAD.into();
    };
    let first = async {
        for name in INSTRUCTION_FILES {
            if let Some(text) = read(executors, &executor, row, name).await.and_then(|text| introduce(name, &text)) {
                return text;
            }
        }
        String::new()
    };
    tokio::time::timeout(ANSWERED_WITHIN, first).await.unwrap_or_else(|_| UNREAD.into())
}

async fn read(executors: &Executors, executor: &Executor, row: &session::Model, path: &str) -> Option<String> {
    let call = ToolExecute {
        request_id: uuid::Uuid::new_v4().to_string(),
        tool_name: "read_file".into(),
        arguments: json!({"path": path, "limit": MAX_INSTRUCTION_BYTES}).to_string(),
        workspace: row.workspace.clone(),
        need_approval: false,
        seen: Default::default(),
    };
    let mut answers = executors.expect(executor, &call.request_id);
    executor.watcher.send(Event::ToolExecute(call).frame(Some(row.id), None));
    loop {
        if let Answer::Finished(output) = answers.next().await {
            return (!output.is_error && output.text != EMPTY_FILE).then(|| output.text.replace("\r\n", "\n"));
        }
    }
}
