//! The `shell` tool.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::ToolOutput;
use protocol::limits::seconds;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, CommandRequest, Tool, ToolEffect, WorkspaceTool, arguments, summary};
use crate::command::{CommandEnd, Confinement};
use crate::git;

pub(super) struct Shell;

impl Tool for Shell {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn description(&self) -> &'static str {
        "Run a shell command in the workspace, with no stdin or terminal. Returns `exit_code` and `output` \
         (stdout and stderr; the first and last 16 KiB when long). Each call starts afresh, and all its \
         processes, background ones too, end with it. It may run in a sandbox that opens no socket and \
         writes only in the workspace and in $TMPDIR (not /tmp), which lasts for the call."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<ShellArguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::RunsCommand(|arguments| ShellArguments::parse(arguments).map(ShellArguments::into_request))
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Run", &arguments["command"])
    }
}

const DEFAULT_TIMEOUT_SECS: f64 = 600.0;
/// Linux takes no argument over 128 KiB.
const MAX_COMMAND_BYTES: usize = 120 << 10;

#[derive(Debug, Deserialize, JsonSchema)]
struct ShellArguments {
    command: String,
    /// Default 600.
    timeout_seconds: Option<f64>,
    /// Allow network connections, to localhost too. The user may be asked.
    network: Option<bool>,
    /// Run outside the sandbox, if the command cannot work in it. The user may be asked.
    unsandboxed: Option<bool>,
}

impl ShellArguments {
    fn parse(arguments: &str) -> Result<Self, String> {
        let parsed: Self = arguments::parse(arguments)?;
        match &parsed.command {
            command if command.trim().is_empty() => Err("The command is empty.".into()),
            command if command.contains('\0') => Err("The command contains a NUL character.".into()),
            command if command.len() > MAX_COMMAND_BYTES => Err(format!(
                "The command is longer than {} KiB. Write it to a file and run that.",
                MAX_COMMAND_BYTES >> 10
            )),
            _ => Ok(parsed),
        }
    }

    fn into_request(self) -> CommandRequest {
        let (network, unsandboxed) = (self.network == Some(true), self.unsandboxed == Some(true));
        CommandRequest { timeout: self.timeout(), command: self.command, network, unsandboxed }
    }

    /// Models send 0 for an argument that they do not care about.
    fn timeout(&self) -> Duration {
        seconds(self.timeout_seconds.filter(|timeout| *timeout > 0.0).unwrap_or(DEFAULT_TIMEOUT_SECS))
    }
}

impl WorkspaceTool for Shell {
    fn check(&self, arguments: &str) -> Result<(), String> {
        ShellArguments::parse(arguments).map(drop)
    }

    fn run(&self, call: Call) -> BoxFuture<'static, Result<ToolOutput, String>> {
        run(call).boxed()
    }
}

async fn run(call: Call) -> Result<ToolOutput, String> {
    let confinement = call.confinement;
    let arguments = ShellArguments::parse(&call.arguments)?;
    let timeout = arguments.timeout();
    let (root, may_write) = (&call.folder.root, !matches!(confinement, Confinement::Sandboxed { read_only: true, .. }));
    let mut extra_paths = match &call.worktree {
        Some(worktree) => {
            git::extra_paths(worktree).await.map_err(|cause| format!("The worktree cannot be used: {cause}"))?
        }
        None => call.git.history(root).await,
    };
    extra_paths.write.retain(|_| may_write);
    if may_write {
        let recorder = call.recorder.clone();
        let _ = tokio::task::spawn_blocking(move || recorder.use_snapshots()).await;
    }
    call.proceed()?;
    let finished = call.launcher.run(arguments.command, root, timeout, confinement, extra_paths, &call.cancel).await;
    let finished = finished.map_err(|error| format!("The command failed to run: {error}"))?;

    let mut result = json!({"exit_code": finished.exit_code, "output": finished.output});
    match finished.end {
        CommandEnd::Exited => {}
        CommandEnd::TimedOut => {
            result["timed_out"] = true.into();
            result["error"] = format!("The command timed out after {} s and was killed.", timeout.as_secs_f64()).into();
        }
        CommandEnd::Interrupted => {
            result["interrupted"] = true.into();
            result["error"] = "The command was interrupted and killed.".into();
        }
    }
    if finished.has_survivors {
        result["warning"] = "Processes that now belong to another user could not be ended.".into();
    }
    Ok(ToolOutput { text: result.to_string(), is_error: finished.end != CommandEnd::Exited, ..ToolOutput::default() })
}
