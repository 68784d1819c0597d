//! Reads a LOCAL session's project, which is on another machine, through its executor.

use std::time::Duration;

use entity::session;
use entity::warning::Warning;
use serde_json::{Value, json};
use workspace::project::{self, MAX_INSTRUCTION_BYTES, ProjectFiles, ProjectRequest, introduce};
use workspace::tools::EMPTY_FILE;

use crate::executors::{Executor, ExecutorQuery, Executors};
use crate::watch::Hub;

const ANSWERED_WITHIN: Duration = Duration::from_secs(10);
const UNREAD: &str = "\n\nIf the workspace has an AGENTS.md, or else a CLAUDE.md, read it first and follow it.";

/// No session waits for an executor to connect: its model is told where to look.
pub(crate) async fn read_project(executors: &Executors, hub: &Hub, row: &session::Model) -> ProjectFiles {
    let wanted =
        ExecutorQuery { user: row.user_id, root: row.id, workspace: &row.workspace, bound: row.executor.as_deref() };
    // An executor that names no root may not be on the workspace's machine.
    let has_workspace = |executor: &Executor| executor.root.is_some() && executor.covers(&row.workspace);
    let unread = |warnings| ProjectFiles { instructions: UNREAD.into(), warnings, ..ProjectFiles::default() };
    let Some(executor) = executors.choose(&wanted, hub).filter(has_workspace) else { return unread(Vec::new()) };
    let call = async |tool: &str, arguments: Value| {
        let output = executors.call(&executor, row, tool.into(), arguments.to_string()).await;
        if output.is_error { Err(output.text) } else { Ok(output.text) }
    };

    let read = async {
        let request = ProjectRequest { root: executor.root.as_ref().map(Into::into) };
        if let Ok(Ok(files)) = call(project::TOOL_NAME, json!(request)).await.map(|text| serde_json::from_str(&text)) {
            return files;
        }
        // An executor of release 0.1.0 has only the tools that models call.
        let mut files = ProjectFiles { warnings: vec![Warning::OldExecutor], ..ProjectFiles::default() };
        for name in ["AGENTS.md", "CLAUDE.md"] {
            let text = call("read_file", json!({"path": name, "limit": MAX_INSTRUCTION_BYTES})).await;
            let text = text.ok().filter(|text| text != EMPTY_FILE).unwrap_or_default().replace("\r\n", "\n");
            if let Some(instructions) = introduce(name, &text, MAX_INSTRUCTION_BYTES) {
                files.instructions = instructions;
                break;
            }
        }
        files
    };
    let too_slow = |_| unread(vec![Warning::SlowExecutor { seconds: ANSWERED_WITHIN.as_secs() }]);
    tokio::time::timeout(ANSWERED_WITHIN, read).await.unwrap_or_else(too_slow)
}
