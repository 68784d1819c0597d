//! The `shell` tool.

use std::time::Duration;

use entity::agent::Worktree;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Access, Call, Confinement, Output, Tool, Toolbox, Work, arguments, summary};
use crate::command::Ending;
use crate::git;
use crate::limits::seconds;

pub(super) const TOOL: Tool = Tool {
    name: "shell",
    description: "Run a shell command in the workspace, with no stdin or terminal. Returns `exit_code` and `output` \
                  (stdout and stderr; the first and last 16 KiB when long). Each call starts afresh, and all its \
                  processes, background ones too, end with it. It may run in a sandbox that opens no socket and \
                  writes only in the workspace and in $TMPDIR (not /tmp), which lasts for the call.",
    access: Access::Command,
    parameters: arguments::schema::<ShellArguments>,
    summarize: |arguments| summary("Run", &arguments["command"]),
    check: |arguments| ShellArguments::parse(arguments).map(drop),
    work: Work::Shell,
};

const DEFAULT_TIMEOUT_SECS: f64 = 600.0;
/// Linux takes no argument over 128 KiB.
const MAX_COMMAND_BYTES: usize = 120 << 10;

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct ShellArguments {
    pub command: String,
    /// Default 600.
    pub timeout_seconds: Option<f64>,
    /// Allow network connections, to localhost too. The user may be asked.
    pub network: Option<bool>,
    /// Run outside the sandbox, if the command cannot work in it. The user may be asked.
    pub unsandboxed: Option<bool>,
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

    /// Models send 0 for an argument that they do not care about.
    pub(crate) fn timeout(&self) -> Duration {
        seconds(self.timeout_seconds.filter(|timeout| *timeout > 0.0).unwrap_or(DEFAULT_TIMEOUT_SECS))
    }
}

pub(super) async fn run(
    call: &Call,
    toolbox: &Toolbox,
    confinement: Confinement,
    worktree: Option<&Worktree>,
) -> Result<Output, String> {
    let arguments = ShellArguments::parse(&call.arguments)?;
    let timeout = arguments.timeout();
    let (root, may_write) = (&call.folder.root, !matches!(confinement, Confinement::Sandboxed { read_only: true, .. }));
    let mut reach = match worktree {
        Some(worktree) => {
            git::reach(worktree).await.map_err(|cause| format!("The worktree cannot be used: {cause}"))?
        }
        None => toolbox.git.history(root).await,
    };
    reach.write.retain(|_| may_write);
    let watch = if may_write { toolbox.git.watch(root, &arguments.command, &call.cancel).await } else { None };
    call.proceed()?;
    let finished = toolbox.launcher().run(arguments.command, root, timeout, confinement, reach, &call.cancel).await;
    let finished = finished.map_err(|error| format!("The command failed to run: {error}"))?;

    let mut result = json!({"exit_code": finished.exit_code, "output": finished.output});
    match finished.ending {
        Ending::Exited => {}
        Ending::TimedOut => {
            result["timed_out"] = true.into();
            result["error"] = format!("The command timed out after {} s and was killed.", timeout.as_secs_f64()).into();
        }
        Ending::Interrupted => {
            result["interrupted"] = true.into();
            result["error"] = "The command was interrupted and killed.".into();
        }
    }
    if finished.has_survivors {
        result["warning"] = "Processes that now belong to another user could not be ended.".into();
    }
    let changes = match watch {
        Some(watch) => toolbox.git.changes(watch).await,
        None => Vec::new(),
    };
    Ok(Output { text: result.to_string(), is_error: finished.ending != Ending::Exited, changes, ..Output::default() })
}
