//! The supervisor: a process that enters a sandbox once, forks a reaper for each command, and keeps the lease.
//!
//! It has one thread and no async runtime, so that it can fork.

use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process;
use std::time::SystemTime;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, waitpid};

use super::sandbox::Sandbox;
use super::{Request, Setup, descendants, reaper, time_left};

struct Supervisor {
    server: UnixStream,
    lease_ends: Option<SystemTime>,
    min_free_bytes: u64,
    sandbox: Option<Sandbox>,
    reapers: Vec<Reaper>,
}

struct Reaper {
    pid: Pid,
    /// Reaches its end when the reaper exits.
    alive: PipeReader,
    /// A copy of the command's socket, so that the server sees it close only when no process is left.
    socket: UnixStream,
}

pub(super) fn run() -> ! {
    let served = io::stdin().as_fd().try_clone_to_owned().and_then(|server| serve(server.into()));
    process::exit(served.is_err().into());
}

fn serve(server: UnixStream) -> io::Result<()> {
    let started = Supervisor::start(server.try_clone()?);
    let answer = started.as_ref().map(drop).map_err(ToString::to_string);
    (&server).write_all((serde_json::to_string(&answer)? + "\n").as_bytes())?;
    let mut supervisor = started?;
    while let Ok(true) = supervisor.handle_next() {}
    supervisor.end_commands();
    Ok(())
}

impl Supervisor {
    fn start(server: UnixStream) -> io::Result<Self> {
        // The server sends nothing more before the answer, so the buffer takes no request with it.
        let setup = BufReader::new(&server).lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let Setup { lease_ends, min_free_bytes, sandbox } = serde_json::from_str(&setup)?;
        if time_left(lease_ends).is_zero() {
            return Err(io::Error::other("the server's lease has run out"));
        }
        ignore_termination();
        let sandbox = sandbox.as_ref().map(Sandbox::enter).transpose()?;
        descendants::adopt_orphans()?;
        Ok(Self { server, lease_ends, min_free_bytes, sandbox, reapers: Vec::new() })
    }

    /// Waits for a request or for a reaper's exit. Returns whether the lease still holds.
    fn handle_next(&mut self) -> io::Result<bool> {
        let sources = self.reapers.iter().map(|reaper| reaper.alive.as_fd()).chain([self.server.as_fd()]);
        let mut polled: Vec<_> = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let left = || self.lease_ends.and_then(|_| Timespec::try_from(time_left(self.lease_ends)).ok());
        retry_on_intr(|| poll(&mut polled, left().as_ref()))?;
        match polled.iter().position(|source| !source.revents().is_empty()) {
            None => return Ok(false),
            Some(index) if index < self.reapers.len() => self.collect(index),
            Some(_) => match Request::receive(&self.server)? {
                Request::RenewLease(ends) => self.lease_ends = Some(ends),
                Request::Start { .. } if time_left(self.lease_ends).is_zero() => return Ok(false),
                Request::Start { socket, output, watcher } => {
                    let socket = UnixStream::from(socket);
                    if let Err(error) = self.fork_reaper(&socket, output, watcher) {
                        reaper::report(&socket, Err(error));
                    }
                }
            },
        }
        Ok(true)
    }

    #[expect(unsafe_code, reason = "a fork keeps the sandbox, and costs a fraction of starting the program again")]
    fn fork_reaper(&mut self, socket: &UnixStream, output: OwnedFd, watcher: Option<OwnedFd>) -> io::Result<()> {
        let ((alive, _held_by_reaper), socket) = (io::pipe()?, socket.try_clone()?);
        // SAFETY: this process has one thread, so no lock is held.
        let forked = unsafe { libc::fork() };
        if forked < 0 {
            return Err(io::Error::last_os_error());
        }
        let Some(pid) = Pid::from_raw(forked) else {
            self.reapers.clear();
            reaper::run(&socket, output, watcher, self.sandbox.as_ref(), self.min_free_bytes);
        };
        self.reapers.push(Reaper { pid, alive, socket });
        Ok(())
    }

    /// A reaper that was killed has left its processes to this one.
    fn collect(&mut self, index: usize) {
        let reaper = self.reapers.swap_remove(index);
        let ended = retry_on_intr(|| waitpid(Some(reaper.pid), WaitOptions::empty()));
        if !matches!(ended, Ok(Some((_, status))) if status.exit_status() == Some(0)) {
            descendants::kill_all_but(&self.reapers.iter().map(|reaper| reaper.pid).collect::<Vec<_>>());
        }
    }

    fn end_commands(&mut self) {
        for reaper in &self.reapers {
            let _ = reaper.socket.shutdown(Shutdown::Read);
        }
        while !self.reapers.is_empty() {
            self.collect(0);
        }
    }
}

/// A service manager signals every process at once. This one cleans up when the server has gone. Each reaper sets a
/// handler of its own, so commands do not inherit this.
#[expect(unsafe_code, reason = "no safe wrapper ignores a signal")]
fn ignore_termination() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
}
