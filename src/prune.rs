//! `midcourse prune`: removes old `run` stores and applied worktrees, and never unmerged work.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use actors::wire::grown::ExecutionDetails;
use actors::wire::{BranchState, Execution, SideTask};
use anyhow::{Context, Result};
use dialoguer::Confirm;
use serde_json::Value;

use crate::remote::Remote;
use crate::settings::{Flags, Location, Settings};
use crate::{server_commands, terminal, text};

const SECONDS_PER_DAY: u64 = 86_400;

#[derive(clap::Args)]
pub struct Args {
    /// A `run` store is old once it has not been used for this long
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    days: u32,
    /// Only list what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first. Without a terminal nothing is asked
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    location: Location,
}

pub async fn prune(args: Args) -> Result<()> {
    let data_dir = Settings::load(&Flags { location: args.location.clone(), ..Flags::default() })?.data_dir;
    let mut stores = Vec::new();
    for store in subfolders(&data_dir.join("runs")).flat_map(|runs| subfolders(&runs)) {
        if is_in_use(&store) || !is_older(&store, Duration::from_secs(u64::from(args.days) * SECONDS_PER_DAY)) {
            continue;
        }
        if has_files(&store.join("worktrees")) {
            writeln!(stdout(), "Keeping {}: its worktrees may hold unmerged work", store.display())?;
        } else {
            writeln!(stdout(), "Old run: {}", store.display())?;
            stores.push(store);
        }
    }
    let remote = server_commands::attach(args.location).await?.remote().await?;
    let tasks = applied_tasks(&remote).await?;
    for task in &tasks {
        let branch = text::one_line(task.branch.as_deref().unwrap_or_default());
        writeln!(stdout(), "Applied worktree: {branch}, of task {}", task.id)?;
    }

    if stores.is_empty() && tasks.is_empty() {
        return Ok(writeln!(stdout(), "There is nothing to remove.")?);
    }
    let asks = !args.yes && terminal::is_available();
    if args.dry_run || asks && !Confirm::new().with_prompt("Remove them?").default(false).interact()? {
        return Ok(writeln!(stdout(), "Nothing was removed.")?);
    }
    // The question may have been open for a while.
    stores.retain(|store| !is_in_use(store) && !has_files(&store.join("worktrees")));
    let tasks = Vec::from_iter(applied_tasks(&remote).await?.into_iter().filter(|task| tasks.contains(task)));
    for store in &stores {
        fs::remove_dir_all(store).with_context(|| format!("Cannot remove {}", store.display()))?;
    }
    for task in &tasks {
        remote
            .trigger::<Value>(&format!("/sessions/{}/executions/{}/discard", task.parent_session_id, task.id))
            .await?;
    }
    Ok(writeln!(
        stdout(),
        "Removed {} and {}.",
        text::count(stores.len(), "run"),
        text::count(tasks.len(), "worktree")
    )?)
}

/// Of each child whose worktree holds nothing but applied work, the latest task.
async fn applied_tasks(remote: &Remote) -> Result<Vec<Execution>> {
    let mut latest = BTreeMap::new();
    for session in remote.sessions(None).await? {
        let side_tasks: Vec<SideTask> = remote.get(&format!("/sessions/{}/side-tasks", session.id)).await?;
        for parent in side_tasks.iter().map(|side| side.id).chain([session.id]) {
            let tasks: Vec<ExecutionDetails> = remote.get(&format!("/sessions/{parent}/executions")).await?;
            latest.extend(tasks.into_iter().map(|task| (task.execution.child_session_id, task)));
        }
    }
    let mut applied = Vec::new();
    for ExecutionDetails { execution: task, branch_state, .. } in latest.into_values() {
        // Somebody may have edited the worktree since, or reverted the work.
        let path = format!("/sessions/{}/executions/{}/applied", task.parent_session_id, task.id);
        if branch_state == Some(BranchState::Applied) && remote.get(&path).await == Ok(true) {
            applied.push(task);
        }
    }
    Ok(applied)
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// At any depth. A folder that cannot be read counts as having some.
fn has_files(folder: &Path) -> bool {
    let is_file = |entry: fs::DirEntry| !entry.file_type().is_ok_and(|kind| kind.is_dir()) || has_files(&entry.path());
    folder.exists() && fs::read_dir(folder).map_or(true, |mut entries| entries.any(|entry| entry.map_or(true, is_file)))
}

fn is_in_use(store: &Path) -> bool {
    File::open(store.join("server.lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn is_older(store: &Path, age: Duration) -> bool {
    let is_old = |entry: fs::DirEntry| {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= age))
    };
    fs::read_dir(store).is_ok_and(|entries| entries.flatten().all(is_old))
}
