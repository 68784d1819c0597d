//! The subreaper: a process that runs one command and leaves none of its processes behind.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::pin::pin;
use std::process::{self, Command, Stdio};

use rustix::process::{Pid, setsid};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};

use super::descendants::{self, Descendants};
use super::free_space::FreeSpace;
use super::sandbox::Sandbox;
use super::{CommandEnd, Exit, Plan, Report};

pub(super) fn run(
    server: &UnixStream,
    output: OwnedFd,
    watcher: Option<OwnedFd>,
    sandbox: Option<&Sandbox>,
    min_free_bytes: u64,
) -> ! {
    // Unwinding would go on into the supervisor's frames, and remove the sandbox's folder.
    std::panic::set_hook(Box::new(|_| process::exit(1)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let exit =
        runtime.and_then(|runtime| runtime.block_on(watch_over(server, output, watcher, sandbox, min_free_bytes)));
    report(server, exit);
    process::exit(0);
}

/// A server that is dead reads no report.
pub(super) fn report(mut server: &UnixStream, exit: io::Result<Exit>) {
    let report = exit.map_or_else(|error| Report::Failed(error.to_string()), Report::Exited);
    if let (Ok(line), Ok(())) = (serde_json::to_string(&report), server.set_nonblocking(false)) {
        let _ = server.write_all((line + "\n").as_bytes());
    }
}

async fn watch_over(
    server: &UnixStream,
    output: OwnedFd,
    watcher: Option<OwnedFd>,
    sandbox: Option<&Sandbox>,
    min_free_bytes: u64,
) -> io::Result<Exit> {
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    descendants::adopt_orphans()?;

    server.set_nonblocking(true)?;
    let mut server = BufReader::new(tokio::net::UnixStream::from_std(server.try_clone()?)?).lines();
    let plan: Plan = serde_json::from_str(&server.next_line().await?.unwrap_or_default())?;

    let free_space = FreeSpace::guard(min_free_bytes, &plan.folder, sandbox.is_some());
    let mut command = shell_command(&plan, output)?;
    let shell = match sandbox {
        Some(sandbox) => sandbox.spawn(&mut command, plan.network, watcher),
        None => command.spawn(),
    };
    let mut descendants = Descendants::of(Pid::from_child(&shell?));

    let mut deadline = pin!(tokio::time::sleep(plan.timeout));
    let mut fills_the_disk = pin!(free_space.until_command_fills_the_disk());
    let end = loop {
        tokio::select! {
            _ = child_ended.recv() => if descendants.shell_has_exited() { break CommandEnd::Exited },
            () = &mut deadline => break CommandEnd::TimedOut,
            () = &mut fills_the_disk => break CommandEnd::DiskAlmostFull,
            _ = server.next_line() => break CommandEnd::Interrupted,
            _ = terminate.recv() => break CommandEnd::Interrupted,
            _ = interrupt.recv() => break CommandEnd::Interrupted,
            _ = hangup.recv() => break CommandEnd::Interrupted,
        }
    };
    let has_survivors = !descendants.kill_all();
    Ok(Exit { end, code: descendants.exit_code(), has_survivors })
}

/// Models write Bash. One on the PATH could lie in a workspace, so only the system's is taken.
pub(crate) fn shell() -> &'static Path {
    let shells = ["/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"].map(Path::new);
    shells.into_iter().find(|shell| shell.exists()).unwrap_or(Path::new("/bin/sh"))
}

/// The shell gets a session of its own: it has no terminal, and its `kill 0` does not reach the reaper.
#[expect(unsafe_code, reason = "only `pre_exec` can start a session")]
fn shell_command(plan: &Plan, output: OwnedFd) -> io::Result<Command> {
    let mut command = Command::new(shell());
    command.args(["-c", "--", &plan.command]).current_dir(&plan.folder);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    // SAFETY: it is one system call.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    Ok(command)
}
