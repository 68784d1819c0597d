//! `midcourse run`: one task in the current folder, with the runtime in this process and no server.

mod exit;
mod folder;
mod follow;
mod signals;

use std::path::PathBuf;
use std::process::ExitCode;

use actors::wire::{NewSession, Session, SessionPatch, SessionQuery};
use actors::{Client, Config, Runtime};
use anyhow::{Context, Result, ensure};

use crate::current_folder;
use crate::settings::{Flags, Permission, Settings};
use crate::terminal::{Console, EntryKind, LogEntry};
use exit::Exit;
use folder::{Runs, Store};
use follow::Follower;
use signals::Signals;

#[derive(clap::Args)]
pub struct Args {
    /// What to do. With --resume, the next message
    #[arg(required_unless_present = "resume")]
    task: Option<String>,
    /// Go on with this folder's latest run, or print its answer if it has finished
    #[arg(long)]
    resume: bool,
    /// Print the events to standard output, one JSON object a line, in place of the answer
    #[arg(long)]
    json: bool,
    /// What the agents may do without asking [default: read-write]
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    permission: Option<Permission>,
    /// The tokens that the parent and its children may spend in all
    #[arg(long, value_name = "TOKENS", conflicts_with = "resume", value_parser = clap::value_parser!(i64).range(1..))]
    token_budget: Option<i64>,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.task.as_ref().is_none_or(|task| !task.trim().is_empty()), "The task is empty. Say what to do");
    let settings = Settings::load(&args.flags)?;
    let _telemetry = crate::telemetry::start("off", settings.log_format)?;
    let folder = current_folder::path()?;
    current_folder::check_outside_data(&folder, &settings.data_dir)?;
    let workspace = PathBuf::from(&folder);
    let runs = Runs::of(&workspace, &settings.data_dir);
    let store = if args.resume { runs.latest()? } else { runs.fresh() };
    let mut config =
        if args.resume { resumed_config(&store, &args.flags)? } else { settings.runtime_config(store.path())? };
    config.resume_level = args.permission.filter(|_| args.resume).map(Into::into);
    let max_message_bytes = config.limits.max_message_bytes;
    let mut signals = Signals::catch()?;

    let runtime = Runtime::start(config).await.context("Cannot open this run's store")?;
    let client = runtime.client(runtime.accounts().ensure_admin().await?);
    let begun = async {
        let Session { id, model_name, .. } = open_session(&client, &args, &folder).await?;
        if !args.resume {
            store.begin(&model_name)?;
        }
        let mut console = Console::open(max_message_bytes, None)?;
        if runtime.models().iter().any(|model| model.scripted && model.name == model_name) {
            let why = if settings.model_named || args.resume { "This is" } else { "No model is named, so this is" };
            let notice = format!(
                "{why} the demo: a script, not a model. Run `midcourse setup`, or set MIDCOURSE_MODEL, to use a real one."
            );
            console.log(LogEntry::new(EntryKind::Warning, "", &notice));
        }
        for message in client.messages(id, Default::default()).await?.messages {
            if message.metadata.contains_key("warning") {
                console.log(LogEntry::new(EntryKind::Warning, "", &message.content));
            }
        }
        anyhow::Ok((id, Follower::start(client.clone(), id, console, args.json, args.task.clone()).await?))
    };
    let (id, follower) = match begun.await {
        Ok(begun) => begun,
        Err(error) => {
            runtime.shutdown().await;
            if !args.resume {
                store.discard();
            }
            return Err(error);
        }
    };
    let exit = signals.follow_until_signalled(follower, &client, id).await;
    let interrupted_twice = matches!(exit, Ok(Exit::InterruptedTwice));
    let code = signals.unless_signalled(async { exit?.report(&client, id, args.json).await }).await;
    if !interrupted_twice {
        runtime.shutdown().await;
    }
    code
}

/// A run keeps its model. It is checked first, since resuming without it would fail the run for good.
fn resumed_config(store: &Store, flags: &Flags) -> Result<Config> {
    let model = store.model()?;
    let uses = format!("The latest run uses the model {model}");
    ensure!(flags.model.as_ref().is_none_or(|named| *named == model), "{uses}. Leave out --model");
    Settings::load(&Flags { model: Some(model), ..flags.clone() })?.runtime_config(store.path()).context(uses)
}

async fn open_session(client: &Client, args: &Args, workspace: &str) -> Result<Session> {
    let permission_level = args.permission.map(Into::into);
    if args.resume {
        let session = client.sessions(SessionQuery::default()).await?.pop().context("The latest run is empty")?;
        // `resume_level` does not reach a run that has finished.
        if permission_level.is_some() {
            client.update_session(session.id, SessionPatch { permission_level, ..SessionPatch::default() }).await?;
        }
        return Ok(session);
    }
    let workspace = Some(workspace.into());
    let new = NewSession { workspace, permission_level, token_budget: args.token_budget, ..NewSession::default() };
    client.create_session(new).await.context("Cannot work in the current folder")
}
