//! The sandbox on Linux: namespaces where the kernel allows them, Landlock for files, signals and tracing, and seccomp
//! for what Landlock leaves open.

pub(crate) mod file_calls;
mod files;
mod git_settings;
mod layout;
mod listener;
mod mounts;
mod namespaces;
mod policy;
mod private_folder;
mod signals;
mod syscalls;
mod toolchains;
mod unix_sockets;
mod watched_calls;

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::{io, thread};

use landlock::RulesetCreated;
use rustix::thread::{CapabilitySet, LinkNameSpaceType, capabilities, move_into_link_name_space, set_capabilities};
use seccompiler::BpfProgram;

pub(super) use self::layout::Layout;
pub(super) use self::namespaces::probe as probe_namespaces;
pub(super) use self::policy::SandboxPolicy;
use self::private_folder::PrivateFolder;
use self::syscalls::{Allowed, UnixSockets};
pub(crate) use self::watched_calls::WatchedCalls;
use super::environment::PROXIES;
use super::request::{receive_with_descriptors, send_with_descriptors};

/// Tries the real restrictions on a thread, which ends with them.
pub(super) fn probe() -> Result<(), String> {
    let attempt = || {
        let files = files::deny_all(false)?;
        if !files::confines_signals() {
            listener::install(&signals::filter())?;
        }
        restrict_thread(files, &syscalls::filter(Allowed::default(), files::confines_truncation())?)
    };
    let outcome = thread::Builder::new().spawn(attempt).map_err(|error| error.to_string())?.join();
    outcome.map_err(|_| "trying it failed")?.map_err(|error| error.to_string())
}

/// What a supervisor makes once, for all its commands.
pub(super) struct Sandbox {
    private: PrivateFolder,
    files: RulesetCreated,
    /// The network namespace, if there are namespaces. The supervisor stays in the host's, since it could not go back
    /// there for a command that has the network.
    loopback: Option<OwnedFd>,
    toolchain_variables: Vec<(String, PathBuf)>,
}

impl Sandbox {
    /// With namespaces it returns in a new process, their first, and the caller only waits for that.
    pub fn enter(layout: &Layout) -> io::Result<Self> {
        let (private, loopback) = match layout.private_bytes {
            Some(private_bytes) => {
                let loopback = namespaces::enter(&mounts::plan(layout), &layout.policy.links, private_bytes)?;
                if files::confines_unix_sockets() {
                    files::close_outside_unix_sockets()?;
                }
                (PrivateFolder::Mounted, Some(loopback))
            }
            None => (PrivateFolder::on_host()?, None),
        };
        std::fs::write(private.home().join(".gitconfig"), git_settings::text(layout, private.path()))?;
        let files = files::rules(layout, private.path())?;
        Ok(Self {
            private,
            files,
            loopback,
            toolchain_variables: layout.policy.variables.clone().into_iter().collect(),
        })
    }

    /// Starts a command within the walls. The calling reaper stays outside them, and answers the calls that are held.
    #[expect(unsafe_code, reason = "only `pre_exec` can restrict the shell and leave the reaper free")]
    pub fn spawn(&self, command: &mut Command, network: bool, watcher: Option<OwnedFd>) -> io::Result<Child> {
        self.set_variables(command, network);
        let allowed = self.allowed(network);
        let syscalls = syscalls::filter(allowed, files::confines_truncation())?;
        let mut held = listener::held_calls(allowed);
        let reaper_answers = !held.is_empty();
        if watcher.is_some() {
            held.extend(file_calls::filter());
        }
        let holds_calls = !held.is_empty();
        let (ours, theirs) = UnixStream::pair()?;
        let loopback = self.loopback.as_ref().filter(|_| !network).map(OwnedFd::try_clone).transpose()?;
        let files = self.files.try_clone()?;
        let restrict = move || {
            if let Some(loopback) = &loopback {
                move_into_link_name_space(loopback.as_fd(), Some(LinkNameSpaceType::Network))?;
            }
            close_inherited_on_exec()?;
            restrict_thread(files.try_clone()?, &syscalls)?;
            if holds_calls {
                send_with_descriptors(&theirs, 0, &[listener::install(&held)?.as_fd()])?;
            }
            Ok(())
        };
        // SAFETY: the reaper has one thread so far, so no lock is held at the fork.
        let child = unsafe { command.pre_exec(restrict) }.spawn()?;
        if holds_calls && let Some(listener) = receive_with_descriptors(ours)?.1.pop() {
            if let Some(watcher) = &watcher {
                send_with_descriptors(watcher, 0, &[listener.as_fd()])?;
            }
            if reaper_answers {
                listener::serve(listener, watcher, self.private.path())?;
            }
        }
        Ok(child)
    }

    fn allowed(&self, network: bool) -> Allowed {
        let has_namespaces = self.loopback.is_some();
        let unix_sockets = match has_namespaces {
            true if files::confines_unix_sockets() => UnixSockets::Any,
            // The host's network comes with its abstract sockets.
            true if !network => UnixSockets::Brokered,
            _ => UnixSockets::None,
        };
        Allowed { internet_sockets: network || has_namespaces, unix_sockets, system_v_ipc: has_namespaces }
    }

    fn set_variables(&self, command: &mut Command, network: bool) {
        for variable in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSH_AUTH_SOCK"] {
            command.env_remove(variable);
        }
        command.envs(self.toolchain_variables.iter().cloned()).envs(self.private.variables());
        if !network {
            // Otherwise Cargo retries the network instead of using what it has.
            command.env("CARGO_NET_OFFLINE", "true");
            // No proxy can be reached, and a request to localhost would go to it.
            for proxy in PROXIES {
                command.env_remove(proxy).env_remove(proxy.to_lowercase());
            }
        }
    }
}

/// It cannot be undone.
fn restrict_thread(files: RulesetCreated, syscalls: &BpfProgram) -> io::Result<()> {
    // Root's capabilities reach past Landlock, into other processes' environments for one. It keeps only the one that
    // lets it work in a workspace that another user owns.
    keep_only(CapabilitySet::DAC_OVERRIDE)?;
    files::enforce(files)?;
    seccompiler::apply_filter(syscalls).map_err(|error| io::Error::other(format!("seccomp failed: {error}")))
}

fn keep_only(kept: CapabilitySet) -> rustix::io::Result<()> {
    let mut sets = capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable = CapabilitySet::empty();
    set_capabilities(None, sets)
}

/// Whatever started the server may have left it open files and sockets, to which no rule would apply.
#[expect(unsafe_code, reason = "no safe wrapper has `close_range`")]
fn close_inherited_on_exec() -> io::Result<()> {
    // SAFETY: the call takes no pointer, and only marks descriptors.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;
    Ok(())
}

/// The result of a raw system call, or its error.
fn checked(result: impl Into<i64>) -> rustix::io::Result<i32> {
    match result.into() {
        -1 => Err(rustix::io::Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(rustix::io::Errno::IO)),
        result => Ok(result as i32),
    }
}
