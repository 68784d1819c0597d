//! The sandbox on Linux: Landlock for files, signals and tracing, and seccomp for what Landlock leaves open.

mod files;
mod git_settings;
mod policy;
mod signals;
mod syscalls;
mod toolchains;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{io, thread};

use landlock::{RulesetCreated, RulesetStatus};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::BpfProgram;
use tempfile::TempDir;

pub(super) use self::policy::SandboxPolicy;
use super::Confined;

/// Tries the real restrictions on a thread, which ends with them.
pub(super) fn probe() -> Result<(), String> {
    let attempt = || {
        let restriction = Restriction::new(files::deny_all()?, false)?;
        if !files::confines_signals() {
            signals::hold_signals()?;
        }
        restriction.restrict_thread()
    };
    let outcome = thread::Builder::new().spawn(attempt).map_err(|error| error.to_string())?.join();
    outcome.map_err(|_| "trying it failed")?.map_err(|error| error.to_string())
}

/// A command's private folder, which is removed with this.
pub(super) struct Sandbox {
    private: TempDir,
}

impl Drop for Sandbox {
    /// A folder that the command left read-only, as Go and many tests do, cannot be emptied as it is.
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.private).is_err() {
            let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(self.private.path()).output();
        }
    }
}

impl Sandbox {
    /// Gives the command a home and a temporary folder of its own, since tools fail on a home that they cannot read.
    pub fn prepare(confined: &Confined, workspace: &Path, command: &mut Command) -> io::Result<(Self, Restriction)> {
        let private =
            tempfile::Builder::new().prefix("midcourse-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let root = private.path().canonicalize()?;
        for (variable, name) in [("HOME", "home"), ("TMPDIR", "tmp")] {
            fs::create_dir(root.join(name))?;
            command.env(variable, root.join(name));
        }
        // Java reads no `TMPDIR`.
        command.env("JAVA_TOOL_OPTIONS", format!("-Djava.io.tmpdir=\"{}\"", root.join("tmp").display()));
        fs::write(root.join("home/.gitconfig"), git_settings::text(confined, workspace, &root))?;
        for variable in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSH_AUTH_SOCK"] {
            command.env_remove(variable);
        }
        command.envs(&confined.policy.variables);
        if !confined.network {
            // Otherwise Cargo retries the network instead of using what it has.
            command.env("CARGO_NET_OFFLINE", "true");
        }
        let restriction = Restriction::new(files::rules(confined, workspace, &root)?, confined.network)?;
        if !files::confines_signals() {
            signals::confine()?;
        }
        Ok((Self { private }, restriction))
    }
}

pub(super) struct Restriction {
    files: RulesetCreated,
    syscalls: BpfProgram,
}

impl Restriction {
    fn new(files: RulesetCreated, network: bool) -> io::Result<Self> {
        Ok(Self { files, syscalls: syscalls::filter(network, files::confines_truncation())? })
    }

    /// For a process that is about to execute the command. It cannot be undone.
    pub fn enforce(self) -> io::Result<()> {
        close_inherited_on_exec()?;
        self.restrict_thread()
    }

    fn restrict_thread(self) -> io::Result<()> {
        // Root's capabilities reach past Landlock, into other processes' environments for one. It keeps only the one
        // that lets it work in a workspace that another user owns.
        let mut sets = capabilities(None)?;
        sets.effective &= CapabilitySet::DAC_OVERRIDE;
        sets.permitted &= CapabilitySet::DAC_OVERRIDE;
        sets.inheritable = CapabilitySet::empty();
        set_capabilities(None, sets)?;

        let status = self.files.restrict_self().map_err(io::Error::other)?;
        if status.ruleset == RulesetStatus::NotEnforced || !status.no_new_privs {
            return Err(io::Error::other("Landlock is not enforced"));
        }
        seccompiler::apply_filter(&self.syscalls).map_err(|error| io::Error::other(format!("seccomp failed: {error}")))
    }
}

/// Whatever started the server may have left it open files and sockets, to which no rule would apply.
#[expect(unsafe_code, reason = "no safe wrapper has `close_range`")]
fn close_inherited_on_exec() -> io::Result<()> {
    // SAFETY: the call takes no pointer, and only marks descriptors.
    match unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
