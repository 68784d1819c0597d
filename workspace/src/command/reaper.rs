//! The subreaper: a process that runs one command and leaves none of its processes behind.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, process};

use rustix::process::{Pid, setsid};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{SignalKind, signal};

use super::descendants::{self, Descendants};
use super::excerpt::Excerpt;
use super::sandbox::{Restriction, Sandbox};
use super::{CommandEnd, Finished, KEEPER_FLAG, Plan, REAPER_FLAG, Report, keeper};

/// The most that Linux lets a pipe hold by default.
const PIPE_BYTES: u64 = 1 << 20;

/// The subreaper's whole `main`. Call it first of all: it returns at once unless this process was started as one.
pub fn run_if_reaper() {
    if env::args_os().nth(1).is_some_and(|argument| argument == KEEPER_FLAG) {
        keeper::run(env::args_os().skip(2).collect());
    }
    if env::args_os().nth(1).is_none_or(|argument| argument != REAPER_FLAG) {
        return;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let finished = runtime.and_then(|runtime| runtime.block_on(supervise()));
    report(&finished.map_or_else(|error| Report::Failed(error.to_string()), Report::Finished));
    process::exit(0);
}

/// A server that is dead reads no report, and the cleaning up goes on without it.
fn report(report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        let _ = writeln!(io::stdout(), "{line}");
    }
}

async fn supervise() -> io::Result<Finished> {
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    descendants::adopt_orphans()?;

    let mut server = BufReader::new(Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?).lines();
    let plan: Plan = serde_json::from_str(&server.next_line().await?.unwrap_or_default())?;
    if time_left(plan.lease_ends).is_zero() {
        return Err(io::Error::other("the server's lease has run out"));
    }

    let (reader, writer) = io::pipe()?;
    let mut output = Receiver::from_owned_fd(reader.into())?;
    let mut command = shell(&plan, writer)?;
    let sandbox = plan.sandbox.as_ref().map(|confined| Sandbox::prepare(confined, &plan.workspace, &mut command));
    let (_sandbox, restriction) = sandbox.transpose()?.unzip();
    let shell = spawn(command, restriction)?;
    let mut descendants = Descendants::of(shell);
    report(&Report::Started { group: shell.as_raw_pid() });

    let mut deadline = std::pin::pin!(tokio::time::sleep(plan.timeout));
    let mut lease = std::pin::pin!(tokio::time::sleep(time_left(plan.lease_ends)));
    let (mut excerpt, mut buffer, mut is_open) = (Excerpt::default(), vec![0; 64 << 10], true);
    let end = loop {
        tokio::select! {
            read = output.read(&mut buffer), if is_open => match read {
                Ok(count @ 1..) => excerpt.push(&buffer[..count]),
                _ => is_open = false,
            },
            _ = child_ended.recv() => if descendants.shell_has_exited() { break CommandEnd::Exited },
            () = &mut deadline => break CommandEnd::TimedOut,
            () = &mut lease => break CommandEnd::Interrupted,
            renewal = server.next_line() => match renewal.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()) {
                None => break CommandEnd::Interrupted,
                ends => lease.set(tokio::time::sleep(time_left(ends))),
            },
            _ = terminate.recv() => break CommandEnd::Interrupted,
            _ = interrupt.recv() => break CommandEnd::Interrupted,
            _ = hangup.recv() => break CommandEnd::Interrupted,
        }
    };
    let has_survivors = !descendants.kill_all();

    // Takes what is in the pipe without waiting for its end, which a survivor could put off for ever.
    let mut rest = Vec::new();
    let _ = File::from(output.into_nonblocking_fd()?).take(PIPE_BYTES).read_to_end(&mut rest);
    excerpt.push(&rest);
    Ok(Finished { end, exit_code: descendants.exit_code(), output: excerpt.into_text(), has_survivors })
}

pub(super) fn time_left(lease_ends: Option<SystemTime>) -> Duration {
    lease_ends.map_or(Duration::MAX, |ends| ends.duration_since(SystemTime::now()).unwrap_or_default())
}

fn shell(plan: &Plan, output: PipeWriter) -> io::Result<Command> {
    // Models write Bash. One on the PATH could lie in a workspace, so only the system's is taken.
    let shells = ["/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"].map(Path::new);
    let mut command =
        Command::new(shells.into_iter().find(|shell| shell.exists()).map_or("/bin/sh".into(), PathBuf::from));
    command.args(["-c", "--", &plan.command]).current_dir(&plan.workspace);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    Ok(command)
}

/// Starts the shell in a session of its own: it has no terminal, and its `kill 0` does not reach the reaper.
#[expect(unsafe_code, reason = "only `pre_exec` can restrict the shell and leave the reaper free")]
fn spawn(mut command: Command, mut restriction: Option<Restriction>) -> io::Result<Pid> {
    let enter = move || {
        setsid()?;
        restriction.take().map_or(Ok(()), Restriction::enforce)
    };
    // SAFETY: no lock can be held at the fork: the reaper's only other thread waits for a signal to judge.
    unsafe { command.pre_exec(enter) };
    Ok(Pid::from_child(&command.spawn()?))
}
