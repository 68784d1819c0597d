//! The `check_subagent` tool.

use entity::TaskId;
use protocol::{Error, Limits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use workspace::tools::{Tool, ToolEffect, arguments};

use super::{SubagentCall, SubagentTool, read_arguments, shown, status_summary, summarize_result};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Leave out to list all your subagents' tasks.
    task_id: Option<i64>,
    /// The character to start from, to read on in a truncated result.
    offset: Option<usize>,
}

pub(super) struct CheckSubagent;

impl Tool for CheckSubagent {
    fn name(&self) -> &'static str {
        "check_subagent"
    }

    fn description(&self) -> &'static str {
        "Returns a running task's progress and recent output, or a finished task's outcome. Does not wait."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::SteersSubagents
    }

    fn is_wait_or_check(&self) -> bool {
        true
    }

    fn summary(&self, arguments: &Value) -> String {
        match shown(&arguments["task_id"]) {
            task if task.is_empty() => "Check the subagents".into(),
            task => format!("Check task {task}"),
        }
    }

    fn result_summary(&self, result: &str) -> Option<String> {
        summarize_result(result, status_summary)
    }
}

impl SubagentTool for CheckSubagent {
    fn parse(&self, text: &str, _: &Limits) -> Result<SubagentCall, Error> {
        let Arguments { task_id, offset } = read_arguments(text)?;
        Ok(SubagentCall::Check { task: task_id.map(TaskId), offset: offset.unwrap_or(0) })
    }
}
