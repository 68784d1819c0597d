//! `midcourse serve`: starts the runtime and the HTTP server, and stops them on a signal.

use std::io::{Write, stdout};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::pin::pin;
use std::time::Duration;

use actors::Runtime;
use anyhow::{Context, Result, bail};
use socket2::{SockRef, TcpKeepalive};
use tokio::signal::unix::{SignalKind, signal};

use crate::process::{raise_open_file_limit, stop_signal};
use crate::server::{self, Activity, ClientSettingsStore, Options, ServerModels, SignIn};
use crate::server_file::ServerFile;
use crate::settings::{Flags, Settings};

/// How long the last replies and close frames get, after the runtime's 4 s and within the promised 5 s.
const LAST_REPLIES_WITHIN: Duration = Duration::from_millis(300);

const IDLE_EXIT: Duration = Duration::from_secs(30 * 60);

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// How a client starts it: detached, on loopback, and until it has been idle for 30 minutes
    #[arg(long, hide = true)]
    background: bool,
    #[command(flatten)]
    flags: Flags,
}

pub async fn serve(args: Args) -> Result<()> {
    if args.background {
        rustix::process::setsid().context("Cannot detach from the terminal")?;
    }
    let mut settings = Settings::load(&args.flags)?;
    if args.background {
        settings.go_to_background();
    }
    if let Some(ServerFile { background: true, url, .. }) = ServerFile::find(&settings.data_dir)
        && settings.nats_url.is_none()
    {
        bail!(
            "A background server is already using this data, at {url}. `midcourse open` opens it, and `midcourse stop` stops it"
        );
    }
    let mut config = settings.runtime_config(settings.data_dir.clone())?;
    (config.database_url, config.nats_url) = (settings.database_url.clone(), settings.nats_url.clone());
    let max_frame_bytes = config.limits.max_frame_bytes;
    let _telemetry = crate::telemetry::start(&settings.log, settings.log_format)?;
    raise_open_file_limit();
    actors::give_back_after_bursts()?;
    // Caught, so that a limit on file size fails the write instead of ending the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let mut stop = pin!(stop_signal()?);

    // Binding comes first, so that a server that cannot listen resumes no run.
    let address = args.listen.as_ref().unwrap_or(&settings.listen);
    let listener = if args.background { listen_on_loopback(address) } else { listen(address) };
    let listener =
        listener.with_context(|| format!("Cannot listen on {address:?} (set by --listen or MIDCOURSE_LISTEN)"))?;
    let address = listener.local_addr()?;
    let server_models = ServerModels {
        models: config.models.clone(),
        is_named: settings.model_named,
        is_cluster: config.nats_url.is_some(),
        is_background: args.background,
    };
    let clients = ClientSettingsStore::open(&settings.data_dir, config.session_settings.clone(), server_models);
    let runtime = tokio::select! {
        runtime = Runtime::start(config) => runtime?,
        () = &mut stop => return Ok(()),
    };

    // Kept to the end, so that whoever waits for this server's exit can then start the next.
    let mut _published = None;
    let served = async {
        // A client that happens to lack the variable must not revoke the token that it configures.
        if !args.background || settings.token.is_some() {
            runtime.accounts().configure_token(settings.token.as_deref()).await?;
        }
        let (sign_in, activity) = (SignIn::default(), Activity::default());
        let code = if settings.token.is_none() && !args.background { Some(sign_in.issue().await) } else { None };
        let file = ServerFile {
            url: url_on_this_machine(address),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            background: args.background,
            owner_token: format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>()),
        };
        let (owner, owner_token) = (runtime.accounts().ensure_admin().await?, file.owner_token.clone());
        let options = Options { owner, owner_token, sign_in, clients, activity: activity.clone(), max_frame_bytes };
        let mut server = server::start(listener, runtime.clone(), options)?;
        // Of several nodes on one data folder, the first is the one that is found.
        if ServerFile::find(&settings.data_dir).is_none() {
            let unwritable = || format!("Cannot write in {}", settings.data_dir.display());
            _published = Some(file.publish(&settings.data_dir).with_context(unwritable)?);
        }
        announce(address, code, settings.model_named);
        tokio::select! {
            ended = &mut server => Err(ended.err().map_or(anyhow::anyhow!("The HTTP server stopped"), Into::into)),
            error = runtime.until_replaced() => Err(error.into()),
            () = activity.until_idle(IDLE_EXIT, || runtime.has_runs()), if args.background => Ok(server),
            () = stop => Ok(server),
        }
    };
    let server = served.await;
    tracing::info!("Stopping. Unfinished runs resume at the next start.");
    runtime.shutdown().await;
    let server = server?;
    let _ = tokio::time::timeout(LAST_REPLIES_WITHIN, futures::future::join(server.handle().stop(true), server)).await;
    Ok(())
}

/// Any free port will do, since clients find the server by its file.
fn listen_on_loopback(address: &str) -> std::io::Result<TcpListener> {
    let usual = address.to_socket_addrs().ok().and_then(|mut found| found.find(|each| each.ip().is_loopback()));
    usual.and_then(|usual| listen(&usual.to_string()).ok()).map_or_else(|| listen("127.0.0.1:0"), Ok)
}

fn url_on_this_machine(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

/// Accepted connections inherit these options, which close a peer that has vanished or never reads.
fn listen(address: &str) -> std::io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    let socket = SockRef::from(&listener);
    socket.listen(4096)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(30)))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(Duration::from_secs(60)))?;
    // Or the kernel would hold another 4 MiB for each client that has stalled.
    #[cfg(target_os = "linux")]
    socket.set_tcp_notsent_lowat(256 << 10)?;
    Ok(listener)
}

/// Goes to standard output, which keeps the sign-in link out of the log.
fn announce(address: SocketAddr, code: Option<String>, model_named: bool) {
    let mut lines = format!("Listening on http://{address}\n");
    if !model_named {
        lines += "No model is named, so sessions use the demo, which is a script and not a model. \
                  Run `midcourse setup`, or set MIDCOURSE_MODEL, to use a real one.\n";
    }
    if let Some(code) = code {
        lines +=
            &format!("Sign in with this link, which works once: {}/#signin={code}\n", url_on_this_machine(address));
    }
    // A closed standard output is no reason to stop serving.
    let _ = stdout().write_all(lines.as_bytes());
}
