//! `midcourse run`: one task in the current folder, with the runtime in this process and no server.

mod console;
mod folder;
mod follow;
mod note;
mod prompts;
mod terminal;
pub mod text;
mod tree;

use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::path::Path;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use actors::wire::{
    MessageQuery, NewSession, PermissionLevel, Phase, Role, Session, SessionId, SessionPatch, SessionQuery,
};
use actors::{Client, Config, Runtime};
use anyhow::{Context, Result, bail, ensure};
use futures::future::OptionFuture;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::settings::{Flags, Settings};
use console::Console;
use folder::{Runs, Store};
use follow::Follower;
use note::{Kind, Note};

/// How long the last events of a stopped tree may take to be printed.
const LAST_EVENTS: Duration = Duration::from_secs(1);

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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Permission {
    /// Ask before each write and each command
    ReadOnly,
    /// Write in this folder and run sandboxed commands
    ReadWrite,
    /// Run any command, with no sandbox
    Full,
}

impl From<Permission> for PermissionLevel {
    fn from(permission: Permission) -> Self {
        match permission {
            Permission::ReadOnly => Self::ReadOnly,
            Permission::ReadWrite => Self::ReadWrite,
            Permission::Full => Self::Full,
        }
    }
}

/// Why the command ends.
enum Ending {
    /// The run is over, with its error if that was seen.
    Over(Phase, Option<String>),
    Interrupted,
    /// Interrupted again while the tree was stopping.
    Abandoned,
    /// The run is left to resume, because of this signal.
    Left(SignalKind),
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// Caught only where there is a terminal to restore, since catching it would undo `nohup`.
    hangup: Option<Signal>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.task.as_ref().is_none_or(|task| !task.trim().is_empty()), "The task is empty. Say what to do");
    let settings = Settings::load(&args.flags)?;
    let workspace = std::env::current_dir().context("Cannot open the current folder")?;
    let runs = Runs::of(&workspace, &settings.data_dir);
    let store = if args.resume { runs.latest()? } else { runs.fresh() };
    let config =
        if args.resume { resumed_config(&store, &args.flags)? } else { settings.runtime_config(store.path())? };
    let max_message_bytes = config.limits.max_message_bytes;
    let signals = Signals {
        interrupt: signal(SignalKind::interrupt())?,
        terminate: signal(SignalKind::terminate())?,
        hangup: terminal::is_available().then(|| signal(SignalKind::hangup())).transpose()?,
    };

    let runtime = Runtime::start(config).await.context("Cannot open this run's store")?;
    let client = runtime.client(runtime.accounts().ensure_admin().await?);
    let begun = async {
        let Session { id, model_name, .. } = open_session(&client, &args, &workspace).await?;
        if !args.resume {
            store.begin(&model_name)?;
        }
        let mut console = Console::open(max_message_bytes)?;
        if runtime.models().iter().any(|model| model.scripted && model.name == model_name) {
            let why = if settings.model_named || args.resume { "This is" } else { "No model is named, so this is" };
            let notice = format!("{why} the demo: a script, not a model. Set MIDCOURSE_MODEL to use a real one.");
            console.log(Note::new(Kind::Warning, "", &notice));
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
    let ending = attend(follower, &client, id, signals).await;
    let abandoned = matches!(ending, Ok(Ending::Abandoned));
    let code = async { conclude(ending?, &client, id, args.json).await }.await;
    if !abandoned {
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

async fn open_session(client: &Client, args: &Args, workspace: &Path) -> Result<Session> {
    let permission_level = args.permission.map(Into::into);
    if args.resume {
        let session = client.sessions(SessionQuery::default()).await?.pop().context("The latest run is empty")?;
        if permission_level.is_some() {
            client.update_session(session.id, SessionPatch { permission_level, ..SessionPatch::default() }).await?;
        }
        return Ok(session);
    }
    let workspace = Some(workspace.to_str().context("The current folder's name is not UTF-8")?.into());
    let new = NewSession { workspace, permission_level, token_budget: args.token_budget, ..NewSession::default() };
    client.create_session(new).await.context("Cannot work in the current folder")
}

/// Follows the run until it ends or a signal comes. The terminal is restored when this returns.
async fn attend(follower: Follower, client: &Client, id: SessionId, signals: Signals) -> Result<Ending> {
    let Signals { mut interrupt, mut terminate, mut hangup } = signals;
    let stopping = CancellationToken::new();
    let mut following = pin!(follower.follow(stopping.clone()));
    let stop = async {
        interrupt.recv().await;
        stopping.cancel();
        let stopped = async {
            client.cancel(id).await?;
            tokio::time::sleep(LAST_EVENTS).await;
            Ok(Ending::Interrupted)
        };
        tokio::select! {
            ending = stopped => ending,
            _ = interrupt.recv() => Ok(Ending::Abandoned),
        }
    };
    tokio::select! {
        ending = &mut following => ending.map(|ending| match ending {
            Ending::Over(Phase::Cancelled, _) if stopping.is_cancelled() => Ending::Interrupted,
            ending => ending,
        }),
        ending = stop => ending,
        _ = terminate.recv() => Ok(Ending::Left(SignalKind::terminate())),
        Some(_) = OptionFuture::from(hangup.as_mut().map(Signal::recv)) => Ok(Ending::Left(SignalKind::hangup())),
    }
}

/// Prints the answer, or says why there is none.
async fn conclude(ending: Ending, client: &Client, id: SessionId, json: bool) -> Result<ExitCode> {
    const GO_ON: &str = "To go on from here: midcourse run --resume \"MESSAGE\"";
    let (signal, farewell) = match ending {
        Ending::Over(Phase::Completed, _) => {
            if !json {
                print_answer(&last_words(client, id, Role::Assistant).await?)?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Ending::Over(Phase::Failed, error) => {
            let error = match error {
                Some(error) => error,
                None => last_words(client, id, Role::System).await?,
            };
            bail!("The run failed: {}\n{GO_ON}", text::clean(&error))
        }
        Ending::Over(..) => bail!("The run was stopped before it had an answer.\n{GO_ON}"),
        Ending::Interrupted | Ending::Abandoned => (SignalKind::interrupt(), format!("Stopped. {GO_ON}")),
        Ending::Left(signal) => (signal, "The run is unfinished. To continue it: midcourse run --resume".into()),
    };
    let _ = writeln!(stderr(), "{farewell}");
    // What a shell reports for a process that the signal killed.
    Ok(ExitCode::from(128 + signal.as_raw_value() as u8))
}

/// Read from the store, so that it is whole whatever events were missed.
async fn last_words(client: &Client, id: SessionId, role: Role) -> Result<String> {
    let page = client.messages(id, MessageQuery { round_limit: Some(1), ..MessageQuery::default() }).await?;
    Ok(page
        .messages
        .into_iter()
        .next_back()
        .filter(|last| last.role == role)
        .map(|last| last.content)
        .unwrap_or_default())
}

/// A file or a pipe gets the answer exactly as the model gave it.
fn print_answer(answer: &str) -> Result<()> {
    let answer = if stdout().is_terminal() { &text::clean(answer) } else { answer };
    match writeln!(stdout(), "{}", answer.strip_suffix('\n').unwrap_or(answer)) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("Cannot print the answer. `midcourse run --resume` prints it again"),
    }
}
