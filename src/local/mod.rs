//! `midcourse local`: runs the tools of `LOCAL` sessions on this machine, for a server elsewhere.

mod calls;
mod connection;
mod root;
mod server;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder};
use directories::ProjectDirs;
use protocol::Limits;
use sha2::{Digest, Sha256};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use workspace::{ToolRunner, ToolboxConfig, UndoConfig};

use crate::text;
use calls::Calls;
use root::Root;
use server::{ConnectError, Server};

const MAX_CALLS: u16 = 256;
const FIRST_DELAY: Duration = Duration::from_millis(125);
/// Jitter can double it, which is still well below the time for which a call waits for an executor.
const LONGEST_DELAY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The server's address: http, https, ws or wss
    #[arg(long, value_name = "URL")]
    server: String,
    /// Only workspaces in this folder are served
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    /// Your token on that server. Prefer the variable, since other users can see a command line
    #[arg(long, env = "MIDCOURSE_TOKEN", hide_env_values = true, default_value = "", hide_default_value = true)]
    token: String,
    /// Calls that may run side by side. More are refused
    #[arg(long, value_name = "N", default_value_t = MAX_CALLS, value_parser = clap::value_parser!(u16).range(1..))]
    max_calls: u16,
    /// Where the contents of changed files are kept for an undo [default: the user's data folder]
    #[arg(long, value_name = "DIR", env = "MIDCOURSE_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// How long they are kept [default: 30]
    #[arg(long, value_name = "DAYS", env = "MIDCOURSE_UNDO_DAYS")]
    undo_days: Option<f64>,
    /// The largest file that is kept [default: 64 MiB]
    #[arg(long, value_name = "BYTES", env = "MIDCOURSE_MAX_UNDO_FILE_BYTES")]
    max_undo_file_bytes: Option<u64>,
}

impl Args {
    pub fn new(server: String, root: PathBuf, token: String) -> Self {
        Self { server, root, token, max_calls: MAX_CALLS, data_dir: None, undo_days: None, max_undo_file_bytes: None }
    }

    /// Each server has a folder of its own, since the ids of their sessions overlap.
    fn undo_config(&self, server: &Server) -> anyhow::Result<UndoConfig> {
        let usual = || Some(ProjectDirs::from("", "", "midcourse")?.data_local_dir().into());
        let data_dir = self.data_dir.clone().or_else(usual).context("There is no home folder, so set --data-dir")?;
        let folder = data_dir.join("executor").join(format!("{:.16x}", Sha256::digest(server.to_string())));
        let mut limits = Limits::default();
        limits.undo_days = self.undo_days.unwrap_or(limits.undo_days);
        limits.max_undo_file_bytes = self.max_undo_file_bytes.unwrap_or(limits.max_undo_file_bytes);
        Ok(UndoConfig { folder: Some(folder), ..UndoConfig::within(&limits) })
    }
}

/// Serves until a signal comes or the server refuses the token.
pub async fn serve(args: Args) -> anyhow::Result<()> {
    let root = Root::open(&args.root)?;
    let server = Server::new(&args.server, &args.token, &root)?;
    let runner = ToolRunner::open_under(None, ToolboxConfig::default(), args.undo_config(&server)?, None);
    let runner = runner.await.context("Cannot prepare the tools")?;
    let quit = quit_on_signal()?;
    let schedule = ExponentialBuilder::new()
        .with_min_delay(FIRST_DELAY)
        .with_max_delay(LONGEST_DELAY)
        .with_jitter()
        .without_max_times();
    let mut delays = schedule.build();
    let mut last_failure = None;

    while let Some(attempt) = quit.run_until_cancelled(server.connect()).await {
        match attempt {
            Ok(mut socket) => {
                say(&format!("Connected to {server}. Running tools under {root}"));
                let connected = Instant::now();
                let mut calls = Calls::new(runner.clone(), root.clone(), args.max_calls.into());
                let lost = quit.run_until_cancelled(connection::serve(&mut socket, &mut calls)).await;
                // The server takes a closed socket to mean that the calls have ended, so they end first.
                calls.end_all().await;
                drop(socket);
                let Some(cause) = lost else { break };
                say(&format!("Lost the server: {cause}. Reconnecting"));
                last_failure = None;
                if connected.elapsed() > 2 * LONGEST_DELAY {
                    delays = schedule.build();
                }
            }
            Err(ConnectError::Permanent(cause)) => anyhow::bail!(cause),
            Err(ConnectError::Transient(cause)) => {
                if last_failure.as_ref() != Some(&cause) {
                    say(&format!("Cannot reach {server}: {cause}. Still trying"));
                }
                last_failure = Some(cause);
            }
        }
        quit.run_until_cancelled(tokio::time::sleep(delays.next().unwrap_or(LONGEST_DELAY))).await;
    }
    Ok(())
}

fn quit_on_signal() -> std::io::Result<CancellationToken> {
    let quit = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, quit) = (signal(kind)?, quit.clone());
        tokio::spawn(async move {
            signals.recv().await;
            quit.cancel();
        });
    }
    Ok(quit)
}

/// Logs one line. A log that nobody reads any more is no reason to stop working.
fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text::one_line(line));
}
