//! `midcourse serve`: starts the runtime and the HTTP server, and stops them on a signal.

use std::io::{Write, stdout};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::pin::pin;
use std::time::Duration;

use actors::Runtime;
use anyhow::{Context, Result};
use socket2::{SockRef, TcpKeepalive};
use tokio::signal::unix::{SignalKind, signal};

use crate::process::{raise_open_file_limit, stop_signal};
use crate::server::{self, SignIn};
use crate::settings::{Flags, Settings};

/// How long the last replies and close frames get, after the runtime's 4 s and within the promised 5 s.
const LAST_REPLIES_WITHIN: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub async fn serve(args: Args) -> Result<()> {
    let settings = Settings::load(&args.flags)?;
    let mut config = settings.runtime_config(settings.data_dir.clone())?;
    (config.database_url, config.nats_url) = (settings.database_url.clone(), settings.nats_url.clone());
    let max_frame_bytes = config.limits.max_frame_bytes;
    let _telemetry = crate::telemetry::start(&settings.log, settings.log_format)?;
    raise_open_file_limit();
    // Caught, so that a limit on file size fails the write instead of ending the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let mut stop = pin!(stop_signal()?);

    // Binding comes first, so that a server that cannot listen resumes no run.
    let address = args.listen.as_ref().unwrap_or(&settings.listen);
    let listener = listen(address)
        .with_context(|| format!("Cannot listen on {address:?} (set by --listen or MIDCOURSE_LISTEN)"))?;
    let address = listener.local_addr()?;
    let runtime = tokio::select! {
        runtime = Runtime::start(config) => runtime?,
        () = &mut stop => return Ok(()),
    };

    let served = async {
        runtime.accounts().configure_token(settings.token.as_deref()).await?;
        let (sign_in, code) = settings.token.is_none().then(SignIn::new).unzip();
        let mut server = server::start(listener, runtime.clone(), sign_in.unwrap_or_default(), max_frame_bytes)?;
        // Of several nodes on one data folder, the first is the one that is found.
        let _published = crate::address::publish(&settings.data_dir, address);
        announce(address, code, settings.model_named);
        tokio::select! {
            ended = &mut server => Err(ended.err().map_or(anyhow::anyhow!("The HTTP server stopped"), Into::into)),
            error = runtime.until_replaced() => Err(error.into()),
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
fn announce(mut address: SocketAddr, code: Option<String>, model_named: bool) {
    let mut lines = format!("Listening on http://{address}\n");
    if !model_named {
        lines += "No model is named, so sessions use the demo, which is a script and not a model. \
                  Set MIDCOURSE_MODEL to use a real one.\n";
    }
    if let Some(code) = code {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        lines += &format!("Sign in with this link, which works once: http://{address}/#signin={code}\n");
    }
    // A closed standard output is no reason to stop serving.
    let _ = stdout().write_all(lines.as_bytes());
}
