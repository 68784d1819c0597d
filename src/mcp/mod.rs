//! `midcourse mcp`: offers the five tools on standard input and output, so that any MCP client can be the parent.

mod backend;
mod client_slot;
mod descriptions;
mod forms;
mod hosts;
mod parent;
mod prompts;
mod standalone_store;
mod tools;

use std::io::{Write, stderr};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use actors::Runtime;
use actors::wire::{ExecutionMode, NewSession};
use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio_util::io::{ReaderStream, StreamReader};
use tokio_util::sync::CancellationToken;

use crate::background::{DefaultModel, OwnServer};
use crate::remote::Remote;
use crate::server_file::ServerFile;
use crate::settings::{Flags, Permission, Settings};
use crate::{current_folder, local, process};
pub use backend::Backend;
use client_slot::ClientSlot;
pub use descriptions::WAIT;
use hosts::WaitSettings;
pub use parent::{Parent, title};
use prompts::Prompts;
pub use tools::Tools;

#[derive(clap::Args)]
pub struct Args {
    /// The server to use, with MIDCOURSE_TOKEN [default: your own, which is started if need be]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Run the children in this process, with no server
    #[arg(long, conflicts_with_all = ["server", "local_tools"])]
    standalone: bool,
    /// The longest that one wait_subagents call lasts [default: what the client is known to allow]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=1800))]
    max_wait: Option<u64>,
    /// Run the children's tools in this process, for a server on this machine that cannot reach this folder
    #[arg(long)]
    local_tools: bool,
    /// What the children may do without asking [default: read-write]
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    permission: Option<Permission>,
    #[command(flatten)]
    flags: Flags,
}

/// Serves until the client closes standard input, or a signal comes.
pub async fn serve(args: Args) -> Result<()> {
    let settings = Settings::load(&args.flags)?;
    let _telemetry = crate::telemetry::start(&settings.log, settings.log_format)?;
    let stop = pin!(process::stop_signal()?);
    let folder = current_folder::path()?;
    let slot = ClientSlot::take(Path::new(&folder), &settings.data_dir).await?;
    let session = NewSession {
        title: Some(slot.title.clone()),
        workspace: Some(folder),
        permission_level: args.permission.map(Into::into),
        ..NewSession::default()
    };
    let milliseconds = std::env::var("MCP_TOOL_TIMEOUT").ok().and_then(|text| text.trim().parse().ok());
    let waits = WaitSettings {
        chosen: args.max_wait.map(Duration::from_secs),
        claude_code_timeout: milliseconds.map(Duration::from_millis),
        is_over_http: false,
    };

    if let Some((backend, server)) = choose_server(&args, &settings, &slot).await? {
        return tokio::select! {
            served = serve_through(backend, server, &slot, session, args.local_tools, waits) => served,
            () = stop => Ok(()),
        };
    }
    process::raise_open_file_limit();
    let runtime = Runtime::start(settings.runtime_config(slot.store.clone())?).await?;
    say(&format!("Subagents run in this process, with no server. They are stored in {}", slot.store.display()));
    let in_process = async {
        let client = runtime.client(runtime.accounts().ensure_admin().await?).into();
        let model = DefaultModel::of(runtime.models(), settings.model_named)?;
        serve_stdio(Parent::new(Backend::InProcess { client, model, desktop: None }, String::new(), session), waits)
            .await
    };
    let served = tokio::select! {
        served = in_process => served,
        () = stop => Ok(()),
    };
    runtime.shutdown().await;
    served
}

/// Absent if the children are to run in this process.
async fn choose_server(args: &Args, settings: &Settings, slot: &ClientSlot) -> Result<Option<(Backend, Remote)>> {
    let remote = |server: Remote| Ok(Some((Backend::Remote(server.clone()), server)));
    let own_is_background = ServerFile::find(&settings.data_dir).map(|server| server.background);
    match (&args.server, &settings.token) {
        _ if args.standalone => return Ok(None),
        (Some(_), None) => bail!("--server needs MIDCOURSE_TOKEN, your token on that server"),
        (Some(address), Some(token)) => return remote(Remote::new(address.trim(), token)?),
        (None, Some(token)) if own_is_background != Some(true) => {
            let usual = Remote::new(&settings.listen, token)?;
            if usual.is_listening().await {
                return remote(usual);
            }
        }
        (None, _) => {}
    }
    if settings.model_named && standalone_store::has_open_work(&slot.store).await {
        say("Subagents that ran here with no server are unfinished or have not reported, so this is --standalone.");
        return Ok(None);
    }
    let own = OwnServer::new(settings, &args.flags);
    let attachment = own.attach().await?;
    if let Some(notice) = &attachment.notice {
        say(notice);
    }
    Ok(Some((Backend::Own(Box::new(own)), attachment.remote)))
}

/// Only an admin's server on this machine can work in the folder. Any other sends its tool calls here.
async fn serve_through(
    backend: Backend,
    server: Remote,
    slot: &ClientSlot,
    mut session: NewSession,
    local_tools: bool,
    waits: WaitSettings,
) -> Result<()> {
    say(&format!("Using the server at {}. Watch the subagents and answer their prompts there.", server.address));
    let folder = session.workspace.clone().unwrap_or_default();
    let executor = (!server.shares_folders().await? || local_tools)
        .then(|| local::Args::new(server.address, folder.into(), server.token));
    session.execution_mode = executor.as_ref().map(|_| ExecutionMode::Local);
    let name = format!("{} {}", hostname::get()?.display(), slot.title);
    let tools = serve_stdio(Parent::new(backend, name, session), waits);
    let Some(executor) = executor else { return tools.await };
    tokio::select! {
        served = tools => served,
        ended = local::serve(executor) => ended,
    }
}

async fn serve_stdio(parent: Parent, waits: WaitSettings) -> Result<()> {
    // rmcp lets open calls finish after the input ends. A wait must not, since nobody would read what it claims.
    let disconnected = CancellationToken::new();
    let end = disconnected.clone();
    let input = ReaderStream::new(tokio::io::stdin()).chain(stream::poll_fn(move |_| {
        end.cancel();
        None.into()
    }));
    let parent = Arc::new(parent);
    let prompts = Arc::new(Prompts::new(parent.clone()));
    let tools = Tools::new(parent, prompts.clone(), waits, disconnected);
    let served = async {
        match tools.serve((StreamReader::new(input), tokio::io::stdout())).await {
            Ok(service) => _ = service.waiting().await?,
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error).context("The MCP handshake failed"),
        }
        Ok(())
    };
    tokio::select! {
        served = served => served,
        never = prompts.relay() => match never {},
    }
}

/// Standard output carries nothing but the protocol.
fn say(line: &str) {
    let _ = writeln!(stderr(), "{line}");
}
