//! The `spawn_subagent` tool.

use protocol::{Error, Limits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use workspace::tools::{Tool, ToolEffect, arguments};

use super::{SubagentCall, SubagentTool, checked_task, read_arguments, shown, summarize_result};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The name of an agent type, such as researcher, reviewer or coder.
    agent_type: String,
    /// The whole task. The subagent sees nothing else.
    task: String,
    /// `worktree` gives it its own Git worktree and branch, starting from your files as they are. apply_changes then
    /// brings its work into yours. By default it works in your workspace.
    isolation: Option<Isolation>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    #[serde(alias = "")]
    None,
    Worktree,
}

pub(super) struct SpawnSubagent;

impl Tool for SpawnSubagent {
    fn name(&self) -> &'static str {
        "spawn_subagent"
    }

    fn description(&self) -> &'static str {
        "Starts a subagent on a task in the background, and returns its task_id and child_session_id at once. Its \
         report reaches you when it finishes."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::SteersSubagents
    }

    fn summary(&self, arguments: &Value) -> String {
        format!("Spawn {}: {}", shown(&arguments["agent_type"]), shown(&arguments["task"]))
    }

    fn result_summary(&self, result: &str) -> Option<String> {
        summarize_result(result, |result| Some(format!("Started subagent #{}", result["child_session_id"].as_i64()?)))
    }
}

impl SubagentTool for SpawnSubagent {
    fn parse(&self, text: &str, limits: &Limits) -> Result<SubagentCall, Error> {
        let Arguments { agent_type, task, isolation } = read_arguments(text)?;
        let wants_worktree = isolation == Some(Isolation::Worktree);
        Ok(SubagentCall::Spawn { agent_type, task: checked_task(task, limits)?, wants_worktree })
    }
}
