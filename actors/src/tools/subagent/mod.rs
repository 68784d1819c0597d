//! The five subagent tools as a model sees them: descriptions, arguments and refusals. The parent carries them out.

mod cancel;
mod check;
mod followup;
mod spawn;
mod wait;

use std::time::Duration;

use entity::{SessionId, TaskId};
use protocol::text::headline;
use protocol::{Error, Limits, Refusal, ToolOutput, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;
use workspace::tools::{Tool, arguments};

pub(crate) use self::followup::FollowupMode;
pub(crate) use self::wait::Until;

pub(crate) static TOOLS: [&dyn SubagentTool; 5] = [
    &spawn::SpawnSubagent,
    &followup::SubagentFollowup,
    &check::CheckSubagent,
    &cancel::CancelSubagent,
    &wait::WaitSubagents,
];

pub(crate) trait SubagentTool: Tool {
    fn parse(&self, arguments: &str, limits: &Limits) -> Result<SubagentCall, Error>;

    /// Whether a call is worth making even then, because it ends processes.
    fn is_tried_while_storage_fails(&self) -> bool {
        false
    }
}

/// A call of one of the five tools, with its arguments checked.
pub(crate) enum SubagentCall {
    Spawn { agent_type: String, task: String, wants_worktree: bool },
    Followup { child: SessionId, task: String, mode: FollowupMode },
    Check { task: Option<TaskId>, offset: usize },
    Cancel { task: TaskId, rewind: bool },
    Wait { timeout: Duration, until: Until },
}

/// The five tools as a parent's model is told of them.
pub fn specs() -> [ToolSpec; 5] {
    TOOLS.map(|tool| tool.spec())
}

pub(crate) fn names() -> [&'static str; 5] {
    TOOLS.map(|tool| tool.name())
}

pub(crate) fn find(name: &str) -> Result<&'static dyn SubagentTool, Error> {
    TOOLS.into_iter().find(|tool| tool.name() == name).ok_or_else(|| {
        Error::NotFound(format!("Unknown tool `{}`. The tools are: {}.", headline(name, 80), names().join(", ")))
    })
}

pub(crate) fn parse(name: &str, arguments: &str, limits: &Limits) -> Result<SubagentCall, Error> {
    find(name)?.parse(arguments, limits)
}

pub(crate) fn output(result: Result<Value, Error>) -> ToolOutput {
    match result {
        Ok(value) => ToolOutput { text: value.to_string(), ..ToolOutput::default() },
        Err(error) => ToolOutput { text: error.to_tool_result().to_string(), is_error: true, ..ToolOutput::default() },
    }
}

fn read_arguments<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    arguments::parse(text).map_err(|error| Refusal::InvalidArguments.because(error))
}

fn checked_task(task: String, limits: &Limits) -> Result<String, Error> {
    match task.len() {
        _ if task.trim().is_empty() => {
            Err(Refusal::InvalidArguments.because("`task` is empty. Say what the subagent is to do."))
        }
        bytes if bytes > limits.max_message_bytes => Err(Refusal::LimitReached.because(format!(
            "The task has {bytes} bytes, and the limit is {} (max_message_bytes).",
            limits.max_message_bytes
        ))),
        _ => Ok(task),
    }
}

/// An argument as a summary shows it.
fn shown(argument: &Value) -> String {
    match argument {
        Value::String(text) => headline(text, 60),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// A refusal reads the same for every tool.
fn summarize_result(result: &str, summarize: impl FnOnce(&Value) -> Option<String>) -> Option<String> {
    let result: Value = serde_json::from_str(result).ok()?;
    result["code"].as_str().map(|code| format!("Refused: {code}")).or_else(|| summarize(&result))
}

fn status_summary(result: &Value) -> Option<String> {
    Some(format!("Subagent #{} is {}", result["child_session_id"].as_i64()?, result["status"].as_str()?.to_lowercase()))
}
