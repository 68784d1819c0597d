//! What a tool is: one value that says its own name, schema, summary and effect.

use std::time::Duration;

use entity::TaskId;
use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::wire::FileChange;
use protocol::{ToolOutput, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::{Call, arguments};

/// A built-in tool, whoever carries its calls out.
pub trait Tool: Sync {
    fn name(&self) -> &'static str;

    fn description(&self) -> &'static str;

    /// The JSON schema of its arguments.
    fn parameters(&self) -> Value;

    fn effect(&self) -> ToolEffect;

    /// Whether it waits for something or checks on it. The same result again and again is then no sign of being stuck.
    fn is_wait_or_check(&self) -> bool {
        false
    }

    /// One short line about a call, whose arguments may be malformed.
    fn summary(&self, arguments: &Value) -> String;

    /// One short line about what a call did, where its result says more than its arguments.
    fn result_summary(&self, _result: &str) -> Option<String> {
        None
    }

    fn spec(&self) -> ToolSpec {
        ToolSpec { name: self.name().into(), description: self.description().into(), parameters: self.parameters() }
    }
}

/// What a tool's calls can do. It decides whether they ask, run side by side, and run again after a crash.
#[derive(Clone, Copy)]
pub enum ToolEffect {
    Reads,
    Writes,
    /// With the function that finds the command in a call's arguments, so that none can run unjudged.
    RunsCommand(fn(&str) -> Result<CommandRequest, String>),
    /// Ends a command that the run itself has started.
    StopsCommand,
    /// Starts, reads or stops the session's children.
    SteersSubagents,
}

/// A command that a call would run, and what it asks for.
#[derive(Clone, Debug)]
pub struct CommandRequest {
    pub command: String,
    pub network: bool,
    pub unsandboxed: bool,
    pub timeout: Duration,
}

impl ToolEffect {
    /// The command of a call with these arguments. Absent if it runs none, or if they are malformed.
    pub fn command(self, arguments: &str) -> Option<CommandRequest> {
        let Self::RunsCommand(read) = self else { return None };
        read(arguments).ok()
    }
}

/// A tool that works in the workspace, on the server or on an executor.
pub trait WorkspaceTool: Tool {
    /// Parses the arguments, so that a bad call is refused before it asks.
    fn check(&self, arguments: &str) -> Result<(), String>;

    /// What the call would make of the one file that it writes, if it is such a tool. It blocks, and changes nothing.
    fn preview(&self, _call: &Call) -> Result<Option<FileChange>, String> {
        Ok(None)
    }

    /// How long a call may wait on purpose, beside the time of a command that it runs.
    fn longest_wait(&self, _arguments: &str) -> Duration {
        Duration::ZERO
    }

    /// The task whose worktree the call needs.
    fn task(&self, _arguments: &str) -> Option<TaskId> {
        None
    }

    /// Once the call is cancelled it returns promptly, and only when nothing of it is still working.
    fn run(&self, call: Call) -> BoxFuture<'static, Result<ToolOutput, String>>;
}

/// A workspace tool whose work blocks, and so runs off the async thread.
pub(super) trait FileTool: Tool + 'static {
    type Arguments: DeserializeOwned;

    fn preview(_call: &Call, _arguments: Self::Arguments) -> Result<Option<FileChange>, String> {
        Ok(None)
    }

    fn run(call: &Call, arguments: Self::Arguments) -> Result<ToolOutput, String>;
}

impl<T: FileTool> WorkspaceTool for T {
    fn check(&self, arguments: &str) -> Result<(), String> {
        arguments::parse::<T::Arguments>(arguments).map(drop)
    }

    fn preview(&self, call: &Call) -> Result<Option<FileChange>, String> {
        <T as FileTool>::preview(call, arguments::parse(&call.arguments)?)
    }

    fn run(&self, call: Call) -> BoxFuture<'static, Result<ToolOutput, String>> {
        off_thread(move || <T as FileTool>::run(&call, arguments::parse(&call.arguments)?)).boxed()
    }
}

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    spawn_blocking(work).await.map_err(|error| format!("The tool failed: {error}"))?
}

/// The verb and the start of its object, on one line.
pub(super) fn summary(verb: &str, object: &Value) -> String {
    const MAX_CHARS: usize = 80;
    let object = object.as_str().unwrap_or_default().trim();
    let mut shown: String = object.chars().take(MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if object.chars().nth(MAX_CHARS).is_some() {
        shown.push('…');
    }
    format!("{verb} {shown}").trim_end().into()
}
