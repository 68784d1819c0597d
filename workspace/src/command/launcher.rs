//! The server's side of a command: starts its reaper and waits for the report.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::sandbox::{self, SandboxPolicy};
use super::{Confined, ExtraPaths, Finished, KEEPER_FLAG, Lease, Plan, REAPER_FLAG, Report, environment};
use crate::command::{Confinement, ToolboxConfig};

const LOCK_FILE: &str = "commands.lock";

pub struct Launcher {
    config: ToolboxConfig,
    data_dir: Option<PathBuf>,
    lease: Option<Lease>,
    enforcement: Result<(), String>,
    /// Surveyed once, before the first sandboxed command, so that no command can influence it.
    policy: OnceCell<SandboxPolicy>,
}

impl Launcher {
    /// Blocks until the reapers of an earlier server have finished.
    pub fn open(config: ToolboxConfig, data_dir: Option<PathBuf>, lease: Option<Lease>) -> io::Result<Self> {
        // Made under a lease too, since a keeper expects to find it.
        let lock = data_dir.as_deref().map(open_lock).transpose()?;
        if let (Some(lock), None) = (lock, &lease) {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    tracing::info!("waiting for the commands of an earlier server to end");
                    lock.lock()?;
                }
                other => other?,
            }
            lock.unlock()?;
        }
        Ok(Self { config, data_dir, lease, enforcement: sandbox::probe(), policy: OnceCell::new() })
    }

    pub fn enforces_sandbox(&self) -> Result<(), String> {
        self.enforcement.clone()
    }

    /// Returns once all the command's processes have ended. Dropping the future ends them too.
    pub async fn run(
        &self,
        command: String,
        workspace: &Path,
        timeout: Duration,
        confinement: Confinement,
        extra_paths: ExtraPaths,
        cancel: &CancellationToken,
    ) -> io::Result<Finished> {
        let sandbox = match confinement {
            Confinement::Sandboxed { network, read_only } => {
                Some(Confined { policy: self.policy().await?.clone(), network, read_only, extra_paths })
            }
            Confinement::Unconfined => None,
        };
        let mut lease = self.lease.clone();
        let lease_ends = lease.as_mut().map(|lease| *lease.borrow_and_update());
        let plan =
            serde_json::to_string(&Plan { command, workspace: workspace.into(), timeout, lease_ends, sandbox })? + "\n";

        let mut reaper = self.spawn_reaper()?;
        let (mut input, output) = reaper.stdin.take().zip(reaper.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let hold_input = async move {
            // A reaper that does not take the plan sends no report either, which is the error.
            let _ = input.write_all(plan.as_bytes()).await;
            cancel.run_until_cancelled(pass_on_renewals(lease, &mut input)).await;
            cancel.cancelled().await;
            drop(input);
            std::future::pending().await
        };
        let finished = tokio::select! {
            finished = last_report(output) => finished,
            never = hold_input => never,
        };
        reaper.wait().await?;
        finished
    }

    async fn policy(&self) -> io::Result<&SandboxPolicy> {
        self.enforces_sandbox().map_err(|why| io::Error::other(format!("the sandbox cannot be enforced: {why}")))?;
        let survey = || {
            let (config, data_dir) = (self.config.clone(), self.data_dir.clone());
            spawn_blocking(move || SandboxPolicy::survey(&config, data_dir))
        };
        Ok(self.policy.get_or_try_init(survey).await?)
    }

    /// Starts a keeper, once `describe` has added its program's command line. All three streams are piped.
    pub fn keep(&self, describe: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Child> {
        let mut keeper = self.supervisor(KEEPER_FLAG)?;
        keeper.arg(self.data_dir.as_ref().map(|folder| folder.join(LOCK_FILE)).unwrap_or_default());
        describe(&mut keeper);
        let Some(mut lease) = self.lease.clone() else { return keeper.stderr(Stdio::piped()).spawn() };

        // Input and output are the program's, so the lease goes the other way along standard error.
        let (ours, theirs) = UnixStream::pair()?;
        let mut process = keeper.stderr(OwnedFd::from(theirs)).spawn()?;
        process.stderr = Some(ChildStderr::from_std(OwnedFd::from(ours.try_clone()?).into())?);
        let mut input = ChildStdin::from_std(OwnedFd::from(ours).into())?;
        lease.mark_changed();
        tokio::spawn(async move { pass_on_renewals(Some(lease), &mut input).await });
        Ok(process)
    }

    fn spawn_reaper(&self) -> io::Result<Child> {
        let lock = self.data_dir.as_deref().map(open_lock).transpose()?;
        if let Some(lock) = &lock {
            lock.lock_shared()?;
        }
        self.supervisor(REAPER_FLAG)?.stderr(lock.map_or_else(Stdio::null, Stdio::from)).spawn()
    }

    /// This program again, as a reaper or a keeper.
    fn supervisor(&self, flag: &str) -> io::Result<Command> {
        let program = match &self.config.reaper {
            Some(program) => program.clone(),
            // This name still leads to the running program after an upgrade has replaced its file.
            None if cfg!(target_os = "linux") => "/proc/self/exe".into(),
            None => std::env::current_exe()?,
        };
        let mut command = Command::new(program);
        command
            .arg0("midcourse")
            .arg(flag)
            .env_clear()
            .envs(environment::for_commands())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Out of the reach of Ctrl-C, and of whatever kills the server's group.
            .process_group(0);
        Ok(command)
    }
}

async fn pass_on_renewals(lease: Option<Lease>, input: &mut ChildStdin) -> Option<()> {
    let mut lease = lease?;
    loop {
        lease.changed().await.ok()?;
        let line = serde_json::to_string(&*lease.borrow_and_update()).ok()? + "\n";
        input.write_all(line.as_bytes()).await.ok()?;
    }
}

fn open_lock(data_dir: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(data_dir.join(LOCK_FILE))
}

async fn last_report(output: ChildStdout) -> io::Result<Finished> {
    let (mut lines, mut started) = (BufReader::new(output).lines(), None);
    while let Some(line) = lines.next_line().await? {
        match serde_json::from_str(&line) {
            Ok(Report::Started { group }) => started = Pid::from_raw(group),
            Ok(Report::Finished(finished)) => return Ok(finished),
            Ok(Report::Failed(why)) => return Err(io::Error::other(why)),
            Err(_) => break,
        }
    }
    // The reaper was killed. The command's process group is all that can still be found.
    if let Some(group) = started {
        let _ = kill_process_group(group, Signal::KILL);
    }
    Err(io::Error::other("the process that watched over it ended without a report, so its outcome is unknown"))
}
