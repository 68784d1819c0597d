//! The `cancel_subagent` tool.

use entity::TaskId;
use protocol::{Error, Limits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use workspace::tools::{Tool, ToolEffect, arguments};

use super::{SubagentCall, SubagentTool, read_arguments, shown, status_summary, summarize_result};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    task_id: i64,
    /// `true` also takes back the file changes of the task.
    rewind: Option<bool>,
}

pub(super) struct CancelSubagent;

impl Tool for CancelSubagent {
    fn name(&self) -> &'static str {
        "cancel_subagent"
    }

    fn description(&self) -> &'static str {
        "Stops a task, and returns what it had got to."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::SteersSubagents
    }

    fn summary(&self, arguments: &Value) -> String {
        format!("Cancel task {}", shown(&arguments["task_id"]))
    }

    fn result_summary(&self, result: &str) -> Option<String> {
        summarize_result(result, status_summary)
    }
}

impl SubagentTool for CancelSubagent {
    fn parse(&self, text: &str, _: &Limits) -> Result<SubagentCall, Error> {
        let Arguments { task_id, rewind } = read_arguments(text)?;
        Ok(SubagentCall::Cancel { task: TaskId(task_id), rewind: rewind == Some(true) })
    }

    fn is_tried_while_storage_fails(&self) -> bool {
        true
    }
}
