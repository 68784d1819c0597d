//! The small commands around the background server: `sessions`, `open`, `status`, `stop`, `apply`, `undo` and `redo`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use actors::wire::{Execution, Session, SessionId, TaskId};
use anyhow::{Context, Result};
use serde_json::json;

use crate::background::{self, OwnServer};
use crate::remote::Remote;
use crate::server_file::ServerFile;
use crate::settings::{Flags, Location, Settings};
use crate::steering::{self, Direction};
use crate::{current_folder, text};

#[derive(clap::Args)]
pub struct SessionsArgs {
    /// Those of every folder
    #[arg(long)]
    all: bool,
    /// Print a JSON list of the protocol's Session
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Args)]
pub struct OpenArgs {
    /// The session to show
    id: Option<i64>,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Args)]
pub struct TaskArgs {
    /// A subagent's task in this folder
    task_id: Option<i64>,
    #[command(flatten)]
    location: Location,
}

pub async fn sessions(args: SessionsArgs) -> Result<()> {
    let workspace = if args.all { None } else { Some(current_folder::path()?) };
    let sessions = attach(args.location).await?.remote().await?.sessions(workspace.as_deref()).await?;
    if args.json {
        return Ok(writeln!(stdout(), "{}", json!(sessions))?);
    }
    if sessions.is_empty() {
        eprintln!("There are no sessions{}. `midcourse` starts one.", if args.all { "" } else { " in this folder" });
    }
    for session in &sessions {
        let folder = if args.all { format!("  {}", text::one_line(&session.workspace)) } else { String::new() };
        writeln!(stdout(), "{}{folder}", text::session_line(session))?;
    }
    Ok(())
}

pub async fn open(args: OpenArgs) -> Result<()> {
    let server = attach(args.location).await?;
    if let Some(id) = args.id {
        server.remote().await?.get::<Session>(&format!("/sessions/{id}")).await?;
    }
    Ok(writeln!(stdout(), "{}", server.open_desktop(args.id.map(SessionId)).await?)?)
}

pub fn status(args: StatusArgs) -> Result<()> {
    let line = match (ServerFile::find(&load(args.location)?.0.data_dir), args.json) {
        (Some(ServerFile { url, pid, version, .. }), true) => {
            json!({"running": true, "url": url, "pid": pid, "version": version}).to_string()
        }
        (Some(ServerFile { url, pid, version, .. }), false) => {
            format!("The server is running at {url} (process {pid}, version {version}).")
        }
        (None, true) => json!({"running": false}).to_string(),
        (None, false) => "No server is running.".into(),
    };
    Ok(writeln!(stdout(), "{line}")?)
}

pub async fn stop(location: Location) -> Result<()> {
    let data_dir = load(location)?.0.data_dir;
    let Some(server) = ServerFile::find(&data_dir) else { return Ok(writeln!(stdout(), "No server is running.")?) };
    background::stop(&data_dir, &server).await?;
    Ok(writeln!(stdout(), "Stopped the server. Unfinished runs resume at its next start.")?)
}

/// Without an id, the folder's latest task with a worktree.
pub async fn apply(args: TaskArgs) -> Result<()> {
    let remote = attach(args.location).await?.remote().await?;
    let task = find_task(&remote, args.task_id.map(TaskId), |task| task.branch.is_some()).await?;
    let task = task.context("No subagent of this folder has worked in a worktree, so there is nothing to apply")?;
    Ok(writeln!(stdout(), "{}", steering::apply(&remote, &task).await?)?)
}

/// Without an id, the latest turn of the folder's latest session. It fails if a file had to be left as it is.
pub async fn take_back(args: TaskArgs, direction: Direction) -> Result<ExitCode> {
    let remote = attach(args.location).await?.remote().await?;
    let report = match args.task_id {
        Some(id) => {
            let task = find_task(&remote, Some(TaskId(id)), |_| true).await?.context("There is no such task")?;
            steering::take_back_task(&remote, &task, direction).await?
        }
        None => {
            let sessions = remote.sessions(Some(&current_folder::path()?)).await?;
            let latest = sessions.first().context("There is no session in this folder")?;
            steering::take_back_latest(&remote, latest.id, direction).await?
        }
    };
    writeln!(stdout(), "{}", report.text)?;
    Ok(if report.is_complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The task with this id, or without one the latest that is `wanted`.
async fn find_task(remote: &Remote, id: Option<TaskId>, wanted: fn(&Execution) -> bool) -> Result<Option<Execution>> {
    let mut tasks = Vec::new();
    for session in remote.sessions(Some(&current_folder::path()?)).await? {
        tasks.extend(remote.get::<Vec<Execution>>(&format!("/sessions/{}/executions", session.id)).await?);
    }
    let Some(id) = id else { return Ok(tasks.into_iter().filter(wanted).max_by_key(|task| task.started_at)) };
    let task = tasks.into_iter().find(|task| task.id == id);
    task.with_context(|| format!("No session of this folder has a task {id}")).map(Some)
}

fn load(location: Location) -> Result<(Settings, Flags)> {
    let flags = Flags { location, ..Flags::default() };
    Ok((Settings::load(&flags)?, flags))
}

pub async fn attach(location: Location) -> Result<OwnServer> {
    let (settings, flags) = load(location)?;
    let server = OwnServer::new(&settings, &flags);
    if let Some(notice) = server.attach().await?.notice {
        eprintln!("{notice}");
    }
    Ok(server)
}
