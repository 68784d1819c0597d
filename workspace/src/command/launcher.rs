//! Starts this program again, as the supervisor of commands or as the keeper of an MCP server.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, ChildStderr, ChildStdin, Command};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::sandbox::{self, Layout, SandboxPolicy};
use super::supervisor_handle::write_line;
use super::{
    CommandSettings, Confinement, Exit, ExtraPaths, KEEPER_FLAG, Lease, Plan, Printed, SUPERVISOR_FLAG, SandboxKind,
    SandboxSpec, Setup, SupervisorHandle, Variables, environment,
};

const LOCK_FILE: &str = "commands.lock";

pub struct Launcher {
    settings: CommandSettings,
    data_dir: Option<PathBuf>,
    lease: Option<Lease>,
    enforcement: Result<(), String>,
    /// Surveyed once, before the first sandboxed command, so that no command can influence it.
    policy: OnceCell<SandboxPolicy>,
}

impl Launcher {
    /// Blocks until the reapers of an earlier server have finished.
    pub fn open(settings: CommandSettings, data_dir: Option<PathBuf>, lease: Option<Lease>) -> io::Result<Self> {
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
        Ok(Self { settings, data_dir, lease, enforcement: sandbox::probe(), policy: OnceCell::new() })
    }

    pub fn enforces_sandbox(&self) -> Result<(), String> {
        self.enforcement.clone()
    }

    pub fn sandbox_kind(&self) -> SandboxKind {
        let namespaces = || match self.settings.namespaces {
            true => sandbox::probe_namespaces(),
            false => Err("the setting sandbox.namespaces turns them off".into()),
        };
        match self.enforces_sandbox().map(|()| namespaces()) {
            Ok(Ok(())) => SandboxKind::Namespaces,
            Ok(Err(why)) => SandboxKind::Landlock { why },
            Err(why) => SandboxKind::Missing { why },
        }
    }

    /// Runs one command under a supervisor of its own, and returns how it ended and the head and tail of its output.
    pub(crate) async fn run(
        &self,
        command: String,
        folder: &Path,
        timeout: Duration,
        confinement: Confinement,
        extra_paths: ExtraPaths,
        cancel: &CancellationToken,
    ) -> io::Result<(Exit, String)> {
        let (supervisor, network) = match confinement {
            Confinement::Sandboxed { network, read_only } => {
                let spec = SandboxSpec { workspace: folder.into(), read_only, extra_paths, variables: None };
                (self.start_sandboxed(spec).await?, network)
            }
            Confinement::Unconfined => (self.start_unconfined(&None).await?, true),
        };
        let (plan, mut printed) = (Plan { command, folder: folder.into(), timeout, network }, Printed::default());
        let exit = supervisor.run(&plan, None, |text| printed.push(text), cancel).await?;
        Ok((exit, printed.take_unread()))
    }

    pub(crate) async fn start_unconfined(&self, variables: &Variables) -> io::Result<SupervisorHandle> {
        self.start_supervisor(None, variables).await
    }

    pub(crate) async fn start_sandboxed(&self, spec: SandboxSpec) -> io::Result<SupervisorHandle> {
        let (policy, variables) = (self.policy().await?.clone(), spec.variables.clone());
        let has_namespaces = self.sandbox_kind() == SandboxKind::Namespaces;
        let layout = Layout::new(policy, spec, has_namespaces.then_some(self.settings.max_sandbox_bytes)).await?;
        self.start_supervisor(Some(layout), &variables).await
    }

    async fn start_supervisor(&self, sandbox: Option<Layout>, variables: &Variables) -> io::Result<SupervisorHandle> {
        let lock = self.data_dir.as_deref().map(open_lock).transpose()?;
        lock.as_ref().map(File::lock_shared).transpose()?;
        let min_free_bytes = if lock.is_some() { self.settings.min_free_bytes } else { 0 };
        let mut program = self.this_program(SUPERVISOR_FLAG, variables)?;
        program.stdout(Stdio::null()).stderr(lock.map_or_else(Stdio::null, Stdio::from));
        let mut lease = self.lease.clone();
        let lease_ends = lease.as_mut().map(|lease| *lease.borrow_and_update());
        SupervisorHandle::start(program, &Setup { lease_ends, min_free_bytes, sandbox }, lease).await
    }

    async fn policy(&self) -> io::Result<&SandboxPolicy> {
        self.enforces_sandbox().map_err(|why| io::Error::other(format!("the sandbox cannot be enforced: {why}")))?;
        let survey = || {
            let (config, data_dir) = (self.settings.toolbox.clone(), self.data_dir.clone());
            spawn_blocking(move || SandboxPolicy::survey(&config, data_dir))
        };
        Ok(self.policy.get_or_try_init(survey).await?)
    }

    /// Starts a keeper, once `describe` has added its program's command line. All three streams are piped.
    pub fn keep(&self, describe: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Child> {
        let mut keeper = self.this_program(KEEPER_FLAG, &None)?;
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped());
        keeper.arg(self.data_dir.as_ref().map(|folder| folder.join(LOCK_FILE)).unwrap_or_default());
        describe(&mut keeper);
        let Some(mut lease) = self.lease.clone() else { return keeper.stderr(Stdio::piped()).spawn() };

        // Input and output are the program's, so the lease goes the other way along standard error.
        let (ours, theirs) = UnixStream::pair()?;
        let mut process = keeper.stderr(OwnedFd::from(theirs)).spawn()?;
        process.stderr = Some(ChildStderr::from_std(OwnedFd::from(ours.try_clone()?).into())?);
        let mut input = ChildStdin::from_std(OwnedFd::from(ours).into())?;
        lease.mark_changed();
        tokio::spawn(async move { pass_on_renewals(lease, &mut input).await });
        Ok(process)
    }

    fn this_program(&self, flag: &str, variables: &Variables) -> io::Result<Command> {
        let program = match &self.settings.toolbox.reaper {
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
            .envs(environment::for_commands(variables))
            // Out of the reach of Ctrl-C, and of whatever kills the server's group.
            .process_group(0);
        Ok(command)
    }
}

async fn pass_on_renewals(mut lease: Lease, keeper: &mut ChildStdin) -> Option<()> {
    loop {
        lease.changed().await.ok()?;
        let ends = *lease.borrow_and_update();
        write_line(keeper, &ends).await.ok()?;
    }
}

fn open_lock(data_dir: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(data_dir.join(LOCK_FILE))
}
