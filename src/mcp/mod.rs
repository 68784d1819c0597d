//! `midcourse mcp`: offers the five tools on standard input and output, so that any MCP client can be the parent.

mod client_slot;
mod forms;
mod parent;
mod prompts;
mod remote;
mod temporary_token;
mod tools;

use std::io::{Write, stderr};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use actors::Runtime;
use actors::wire::{ExecutionMode, NewSession};
use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio_util::io::{ReaderStream, StreamReader};
use tokio_util::sync::CancellationToken;

use crate::settings::{Flags, Permission, Settings};
use crate::{local, process};
use client_slot::ClientSlot;
pub use parent::{Backend, Parent, title};
use prompts::Prompts;
use remote::Remote;
use temporary_token::TemporaryToken;
pub use tools::Tools;

#[derive(clap::Args)]
pub struct Args {
    /// The server to use, with MIDCOURSE_TOKEN [default: your own, if it is running]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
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
    let folder = std::env::current_dir().context("Cannot open the current folder")?;
    let slot = ClientSlot::take(&folder, &settings.data_dir).await?;
    let session = NewSession {
        title: Some(slot.title.clone()),
        workspace: Some(folder.to_str().context("The current folder's name is not UTF-8")?.into()),
        permission_level: args.permission.map(Into::into),
        ..NewSession::default()
    };

    let (mut server, mut temporary) = (Remote::configured(args.server.as_deref(), &settings).await?, None);
    if let (None, Some(address)) = (&server, crate::address::find(&settings.data_dir)) {
        let token = match &settings.token {
            Some(token) => token,
            None => &temporary.insert(TemporaryToken::issue(&settings, &slot).await?).token,
        };
        server = Remote::at(&address.to_string(), token, true).await?;
    }
    if let Some(server) = server {
        let served = tokio::select! {
            served = serve_remote(server, &folder, &slot, session, args.local_tools) => served,
            () = stop => Ok(()),
        };
        if let Some(temporary) = temporary {
            temporary.revoke().await?;
        }
        return served;
    }

    process::raise_open_file_limit();
    let runtime = Runtime::start(settings.runtime_config(slot.store.clone())?).await?;
    say(&format!(
        "No server is running, so subagents run in this process. They are stored in {}",
        slot.store.display()
    ));
    if !settings.model_named {
        say("No model is named, so they use the demo: a script, not a model. Set MIDCOURSE_MODEL to use a real one.");
    }
    let served = tokio::select! {
        served = serve_in_process(&runtime, session) => served,
        () = stop => Ok(()),
    };
    runtime.shutdown().await;
    served
}

/// Only an admin's server on this machine can work in the folder. Any other sends its tool calls here.
async fn serve_remote(
    server: Remote,
    folder: &Path,
    slot: &ClientSlot,
    mut session: NewSession,
    local_tools: bool,
) -> Result<()> {
    say(&format!("Using the server at {}. Watch the subagents and answer their prompts there.", server.address));
    let executor = (local_tools || !server.shares_folders)
        .then(|| local::Args::new(server.address.clone(), folder.into(), server.token.clone()));
    session.execution_mode = executor.as_ref().map(|_| ExecutionMode::Local);
    let name = format!("{} {}", hostname::get()?.display(), slot.title);
    let tools = serve_stdio(Parent::new(Backend::Remote(server), name, session), None);
    let Some(executor) = executor else { return tools.await };
    tokio::select! {
        served = tools => served,
        ended = local::serve(executor) => ended,
    }
}

async fn serve_in_process(runtime: &Runtime, session: NewSession) -> Result<()> {
    let client = runtime.client(runtime.accounts().ensure_admin().await?);
    let prompts = Arc::new(Prompts::new(client.clone()));
    let parent = Parent::new(Backend::InProcess(runtime.clone(), client.into()), String::new(), session);
    tokio::select! {
        served = serve_stdio(parent, Some(prompts.clone())) => served,
        never = prompts.relay() => match never {},
    }
}

async fn serve_stdio(parent: Parent, prompts: Option<Arc<Prompts>>) -> Result<()> {
    // rmcp lets open calls finish after the input ends. A wait must not, since nobody would read what it claims.
    let disconnected = CancellationToken::new();
    let end = disconnected.clone();
    let input = ReaderStream::new(tokio::io::stdin()).chain(stream::poll_fn(move |_| {
        end.cancel();
        None.into()
    }));
    match Tools::new(parent, disconnected).asking(prompts).serve((StreamReader::new(input), tokio::io::stdout())).await
    {
        Ok(service) => _ = service.waiting().await?,
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error).context("The MCP handshake failed"),
    }
    Ok(())
}

/// Standard output carries nothing but the protocol.
fn say(line: &str) {
    let _ = writeln!(stderr(), "{line}");
}
