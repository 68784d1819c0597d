//! The five subagent tools as a model sees them: descriptions, arguments and refusals.

use std::time::Duration;

use entity::{SessionId, TaskId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments::{self, schema};
use super::spec;
use crate::limits::seconds;
use crate::llm::ToolSpec;
use crate::text::headline;
use crate::{Error, Limits, Output, Refusal};

const SPAWN: &str = "spawn_subagent";
const FOLLOWUP: &str = "subagent_followup";
const CHECK: &str = "check_subagent";
pub(crate) const CANCEL: &str = "cancel_subagent";
const WAIT: &str = "wait_subagents";
pub(crate) const NAMES: [&str; 5] = [SPAWN, FOLLOWUP, CHECK, CANCEL, WAIT];

const DEFAULT_WAIT_SECONDS: f64 = 1_800.0;

pub(crate) enum Call {
    Spawn { agent_type: String, task: String, wants_worktree: bool },
    Followup { child: SessionId, task: String },
    Check { task: Option<TaskId>, offset: usize },
    Cancel { task: TaskId },
    Wait { timeout: Duration, until: Until },
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Until {
    #[default]
    All,
    Any,
}

#[derive(Deserialize, JsonSchema)]
struct Spawn {
    /// The name of an agent type, such as researcher, reviewer or coder.
    agent_type: String,
    /// The whole task. The subagent sees nothing else.
    task: String,
    /// `worktree` gives it its own Git worktree and branch, starting from your last commit, without your uncommitted
    /// changes. Its outcome names the branch for you to merge. By default it works in your workspace.
    isolation: Option<Isolation>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    #[serde(alias = "")]
    None,
    Worktree,
}

#[derive(Deserialize, JsonSchema)]
struct Followup {
    /// As spawn_subagent returned it.
    child_session_id: i64,
    /// The correction, or the next task.
    task: String,
}

#[derive(Deserialize, JsonSchema)]
struct Check {
    /// Leave out to list all your subagents' tasks.
    task_id: Option<i64>,
    /// The character to start from, to read on in a truncated result.
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Cancel {
    task_id: i64,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// 1800 by default.
    timeout_seconds: Option<f64>,
    /// Whether to wait for all running subagents (the default) or only for the first to finish.
    until: Option<Until>,
}

/// The five tools as a parent's model is told of them.
pub fn specs() -> [ToolSpec; 5] {
    [
        spec(
            SPAWN,
            "Starts a subagent on a task in the background, and returns its task_id and child_session_id at once. \
             Its report reaches you when it finishes.",
            schema::<Spawn>(),
        ),
        spec(
            FOLLOWUP,
            "Sends a subagent a new instruction, on top of its whole history. If it is running, its run is stopped \
             and replaced (a correction), and you get only the new run's report. Returns a new task_id.",
            schema::<Followup>(),
        ),
        spec(
            CHECK,
            "Returns a running task's progress and recent output, or a finished task's outcome. Does not wait.",
            schema::<Check>(),
        ),
        spec(CANCEL, "Stops a task, and returns what it had got to.", schema::<Cancel>()),
        spec(
            WAIT,
            "Waits for running subagents, and returns the outcomes that you have not yet received, with the progress \
             of any still running. A message from the user ends the wait early.",
            schema::<Wait>(),
        ),
    ]
}

pub(crate) fn parse(name: &str, text: &str, limits: &Limits) -> Result<Call, Error> {
    fn read<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
        arguments::parse(text).map_err(|error| Refusal::InvalidArguments.because(error))
    }
    let checked = |task: String| match task.len() {
        _ if task.trim().is_empty() => {
            Err(Refusal::InvalidArguments.because("`task` is empty. Say what the subagent is to do."))
        }
        bytes if bytes > limits.max_message_bytes => Err(Refusal::LimitReached.because(format!(
            "The task has {bytes} bytes, and the limit is {} (max_message_bytes).",
            limits.max_message_bytes
        ))),
        _ => Ok(task),
    };

    Ok(match name {
        SPAWN => {
            let Spawn { agent_type, task, isolation } = read(text)?;
            Call::Spawn { agent_type, task: checked(task)?, wants_worktree: isolation == Some(Isolation::Worktree) }
        }
        FOLLOWUP => {
            let Followup { child_session_id, task } = read(text)?;
            Call::Followup { child: SessionId(child_session_id), task: checked(task)? }
        }
        CHECK => {
            let Check { task_id, offset } = read(text)?;
            Call::Check { task: task_id.map(TaskId), offset: offset.unwrap_or(0) }
        }
        CANCEL => Call::Cancel { task: TaskId(read::<Cancel>(text)?.task_id) },
        WAIT => match read(text)? {
            Wait { timeout_seconds: Some(..0.0), .. } => {
                return Err(Refusal::InvalidArguments.because("`timeout_seconds` is negative."));
            }
            Wait { timeout_seconds, until } => Call::Wait {
                timeout: seconds(timeout_seconds.unwrap_or(DEFAULT_WAIT_SECONDS)),
                until: until.unwrap_or_default(),
            },
        },
        _ => {
            return Err(Error::NotFound(format!(
                "Unknown tool `{}`. The tools are: {}.",
                headline(name, 80),
                NAMES.join(", ")
            )));
        }
    })
}

pub(crate) fn output(result: Result<Value, Error>) -> Output {
    match result {
        Ok(value) => Output { text: value.to_string(), ..Output::default() },
        Err(error) => Output { text: error.to_tool_result().to_string(), is_error: true, ..Output::default() },
    }
}

pub(super) fn summarize(name: &str, arguments: &Value) -> String {
    let text = |key: &str| match &arguments[key] {
        Value::String(text) => headline(text, 60),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    };
    match name {
        SPAWN => format!("Spawn {}: {}", text("agent_type"), text("task")),
        FOLLOWUP => format!("Follow up subagent #{}: {}", text("child_session_id"), text("task")),
        CHECK if text("task_id").is_empty() => "Check the subagents".into(),
        CHECK => format!("Check task {}", text("task_id")),
        CANCEL => format!("Cancel task {}", text("task_id")),
        _ => "Wait for subagents".into(),
    }
}

pub(super) fn summarize_result(name: &str, result: &Value) -> Option<String> {
    if let Some(code) = result["code"].as_str() {
        return Some(format!("Refused: {code}"));
    }
    let child = || result["child_session_id"].as_i64();
    Some(match name {
        SPAWN => format!("Started subagent #{}", child()?),
        FOLLOWUP if result["corrected"] == true => format!("Corrected subagent #{}", child()?),
        FOLLOWUP => format!("Followed up subagent #{}", child()?),
        WAIT => {
            format!("{} finished, {} running", result["completed"], result["background_subagents"].as_array()?.len())
        }
        _ => format!("Subagent #{} is {}", child()?, result["status"].as_str()?.to_lowercase()),
    })
}
