//! The `shell` tool.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::limits::seconds;
use protocol::{ToolOutput, ToolProgress};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::hints::{Circumstances, hint};
use super::process::Process;
use super::{Call, CommandRequest, Tool, ToolEffect, WorkspaceTool, arguments, summary};
use crate::changes::Watcher;
use crate::command::{CommandEnd, Confinement, Exit, Plan, SandboxKind, SandboxSpec, SupervisorHandle};
use crate::git;

pub(super) struct Shell;

impl Tool for Shell {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn description(&self) -> &'static str {
        "Run a shell command in the workspace, with no stdin or terminal. Returns `exit_code` and `output` \
         (stdout and stderr; the first and last 16 KiB when long). Each call is a new shell, and its processes end \
         with it, those started with `&` too. For a server or a watcher, set `background`."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<ShellArguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::RunsCommand(|arguments| ShellArguments::parse(arguments).map(ShellArguments::into_request))
    }

    fn summary(&self, arguments: &Value) -> String {
        match arguments["cwd"].as_str().filter(|folder| !matches!(*folder, "" | ".")) {
            Some(_) => format!("{} {}", summary("Run", &arguments["command"]), summary("in", &arguments["cwd"])),
            None => summary("Run", &arguments["command"]),
        }
    }
}

const DEFAULT_TIMEOUT_SECS: f64 = 600.0;
/// Linux takes no argument over 128 KiB.
const MAX_COMMAND_BYTES: usize = 120 << 10;

#[derive(Debug, Deserialize, JsonSchema)]
struct ShellArguments {
    command: String,
    /// The folder to run in, within the workspace.
    cwd: Option<String>,
    /// Return a `process_id` at once, for check_process and stop_process. It runs until you give your final answer.
    background: Option<bool>,
    /// Default 600, and none in the background.
    timeout_seconds: Option<f64>,
    /// Allow connections to outside the sandbox. The user may be asked.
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
        // A background command answers at once, however long it then runs.
        let timeout = if self.is_background() { seconds(DEFAULT_TIMEOUT_SECS) } else { self.timeout() };
        CommandRequest { timeout, command: self.command, network, unsandboxed }
    }

    fn is_background(&self) -> bool {
        self.background == Some(true)
    }

    /// Models send 0 for an argument that they do not care about.
    fn timeout(&self) -> Duration {
        let default = if self.is_background() { f64::INFINITY } else { DEFAULT_TIMEOUT_SECS };
        seconds(self.timeout_seconds.filter(|timeout| *timeout > 0.0).unwrap_or(default))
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

/// A background command gives its result early, as progress. Its output at the end is only for its changes.
async fn run(call: Call) -> Result<ToolOutput, String> {
    let arguments = ShellArguments::parse(&call.arguments)?;
    let (is_background, timeout) = (arguments.is_background(), arguments.timeout());
    let network = !matches!(call.confinement, Confinement::Sandboxed { network: false, .. });
    let plan = Plan { folder: folder(&call, arguments.cwd.as_deref())?, command: arguments.command, timeout, network };
    let supervisor = call.cancel.run_until_cancelled(supervisor(&call)).await.ok_or(super::call::INTERRUPTED)??;

    let (watcher, watcher_socket) = record_changes(&call).await.unzip();
    call.proceed()?;
    let process = Arc::new(Process::new(call.cancel.child_token()));
    let running = supervisor.run(&plan, watcher_socket, |text| process.print(text), &process.stop);
    let exit = if is_background {
        let report = call.progress.as_ref().ok_or("This program runs no command in the background.")?;
        let id = call.commands.add_background(process.clone())?;
        report(ToolProgress::Backgrounded(json!({"process_id": id, "running": true}).to_string()));
        running.await
    } else {
        process.stream_during(call.progress.as_ref(), running).await
    };
    if let Some(watcher) = watcher {
        let _ = spawn_blocking(move || watcher.finish()).await;
    }

    let ending = match &exit {
        Ok(exit) => describe(exit, &call, &plan, &process),
        Err(error) => json!({"exit_code": -1, "error": format!("The command failed to run: {error}")}),
    };
    let is_error = ending.get("error").is_some();
    process.end(ending);
    let text = if is_background { String::new() } else { process.take_result().to_string() };
    Ok(ToolOutput { text, is_error, ..ToolOutput::default() })
}

/// By a watcher where the command can have one, and otherwise by snapshots.
async fn record_changes(call: &Call) -> Option<(Watcher, OwnedFd)> {
    let watcher = match call.confinement {
        Confinement::Sandboxed { read_only: true, .. } => return None,
        Confinement::Sandboxed { .. } => Watcher::start(call.recorder.clone()).ok(),
        Confinement::Unconfined => None,
    };
    if watcher.is_none() {
        let recorder = call.recorder.clone();
        let _ = spawn_blocking(move || recorder.use_snapshots()).await;
    }
    watcher
}

fn folder(call: &Call, cwd: Option<&str>) -> Result<PathBuf, String> {
    let Some(cwd) = cwd else { return Ok(call.folder.root.clone()) };
    let refused = |cause| format!("The command did not run. `cwd` must be a folder in the workspace: {cause}");
    let folder = call.folder.root.join(call.folder.resolve(cwd).map_err(refused)?);
    if folder.is_dir() { Ok(folder) } else { Err(refused(format!("there is no folder {cwd}."))) }
}

async fn supervisor(call: &Call) -> Result<Arc<SupervisorHandle>, String> {
    let (workspace, variables) = (call.folder.root.clone(), call.commands.variables.clone());
    let started = match call.confinement {
        Confinement::Unconfined => call.launcher.start_unconfined(&variables).await.map(Arc::new),
        Confinement::Sandboxed { read_only, .. } => {
            let mut extra_paths = match &call.worktree {
                Some(worktree) => {
                    git::extra_paths(worktree).await.map_err(|cause| format!("The worktree cannot be used: {cause}"))?
                }
                None => call.git.repository_outside(&workspace).await,
            };
            extra_paths.write.retain(|_| !read_only);
            call.commands.sandbox(&call.launcher, SandboxSpec { workspace, read_only, extra_paths, variables }).await
        }
    };
    started.map_err(|error| format!("The command failed to run: {error}"))
}

/// The result's fields beside `output`.
fn describe(exit: &Exit, call: &Call, plan: &Plan, process: &Process) -> Value {
    let mut ending = json!({"exit_code": exit.code});
    match exit.end {
        CommandEnd::Exited => {
            if let Confinement::Sandboxed { network, read_only } = call.confinement
                && exit.code != 0
            {
                let has_namespaces = call.launcher.sandbox_kind() == SandboxKind::Namespaces;
                let circumstances = Circumstances { workspace: &call.folder.root, has_namespaces, network, read_only };
                if let Some(hint) = hint(&process.last_words(), circumstances) {
                    ending["hint"] = hint.into();
                }
            }
        }
        CommandEnd::TimedOut => {
            ending["timed_out"] = true.into();
            ending["error"] =
                format!("The command timed out after {} s and was killed.", plan.timeout.as_secs_f64()).into();
        }
        CommandEnd::Interrupted if process.stop.is_cancelled() && !call.cancel.is_cancelled() => {
            ending["stopped"] = true.into();
        }
        CommandEnd::Interrupted => {
            ending["interrupted"] = true.into();
            ending["error"] = "The command was interrupted and killed.".into();
        }
        CommandEnd::DiskAlmostFull => {
            ending["error"] = "The command was killed for writing to a disk that is almost full (min_free_bytes). \
                               Delete files that are not needed, such as those that it has just written."
                .into();
        }
    }
    if exit.has_survivors {
        ending["warning"] = "Processes that now belong to another user could not be ended.".into();
    }
    ending
}
