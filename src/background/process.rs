//! Starts and stops the data folder's server process.

use std::fs::{self, DirBuilder, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::server_file::ServerFile;

const LOG_FILE: &str = "server.log";
/// A longer log is set aside at the next start, in place of the one before.
const MAX_LOG_BYTES: u64 = 8 << 20;
/// A server promises to exit within 5 s.
const EXITS_WITHIN: Duration = Duration::from_secs(15);
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// Held while a server is started or replaced, so that two clients get one.
pub async fn lock_start(data_dir: &Path) -> Result<File> {
    let folder = data_dir.to_owned();
    let lock = tokio::task::spawn_blocking(move || {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let file = File::create(folder.join("start.lock"))?;
        file.lock().map(|()| file)
    });
    lock.await?.with_context(|| format!("Cannot write in {}", data_dir.display()))
}

/// Returns once the server is ready.
pub async fn start(data_dir: &Path, config: Option<&Path>) -> Result<ServerFile> {
    let path = data_dir.join(LOG_FILE);
    if path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        fs::rename(&path, path.with_extension("log.old"))?;
    }
    let log = File::options().create(true).append(true).mode(0o600).open(&path);
    let log = log.with_context(|| format!("Cannot write {}", path.display()))?;
    let logged_before = log.metadata()?.len();

    let mut command = Command::new(std::env::current_exe()?);
    command.args(["serve", "--background", "--data-dir"]).arg(data_dir);
    if let Some(config) = config {
        command.arg("--config").arg(config);
    }
    // These are this client's, and reach only its own sessions.
    for variable in ["MIDCOURSE_MODEL", "MIDCOURSE_MODEL_URL", "MIDCOURSE_MODEL_API", "MIDCOURSE_MODEL_KEY"] {
        command.env_remove(variable);
    }
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    let mut server = command.spawn().context("Cannot start the background server")?;
    // Its first line says that it is ready, and the end of its output that it has failed.
    let output = server.stdout.take().context("The background server has no output")?;
    BufReader::new(output).lines().next_line().await?;
    if let Some(file) = ServerFile::find(data_dir) {
        return Ok(file);
    }
    let (mut log, mut logged) = (File::open(&path)?, String::new());
    log.seek(SeekFrom::Start(logged_before))?;
    log.read_to_string(&mut logged)?;
    let cause = logged.rsplit_once("error: ").map_or(logged.as_str(), |(_, cause)| cause);
    bail!("The background server did not start: {}", cause.trim())
}

/// Returns once it has exited.
pub async fn stop(data_dir: &Path, server: &ServerFile) -> Result<()> {
    let pid = i32::try_from(server.pid).ok().and_then(Pid::from_raw).context("The server's process id is not valid")?;
    kill_process(pid, Signal::TERM).with_context(|| format!("Cannot stop the server, process {}", server.pid))?;
    until_exited(data_dir, server).await
}

pub async fn until_exited(data_dir: &Path, server: &ServerFile) -> Result<()> {
    let exited = async {
        while ServerFile::find(data_dir).as_ref() == Some(server) {
            tokio::time::sleep(EXIT_CHECK_INTERVAL).await;
        }
    };
    let stuck = || {
        format!(
            "The server, process {}, neither answers nor exits. See {LOG_FILE} in {}",
            server.pid,
            data_dir.display()
        )
    };
    tokio::time::timeout(EXITS_WITHIN, exited).await.ok().with_context(stuck)
}
