//! The subreaper of a program that the server talks to, such as an MCP server.
//!
//! Its arguments are the data folder's lock file, or nothing, and then the program's command line. The program has the
//! keeper's standard streams. When the server closes the input, or dies, all the program's processes end. They also
//! end with a cluster node's lease, each new end of which can be read from standard error.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::time::Duration;

use entity::warning::Cause;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::Pid;
use tokio::signal::unix::{SignalKind, signal};

use super::descendants::{self, Descendants};
use super::time_left;

/// A program sees the end of its input too, and gets this long to exit by itself.
const GRACE: Duration = Duration::from_secs(1);

const EXITED: &str = "It exited with code ";
const CANNOT_RUN: &str = " cannot be run: ";

/// Reads how a program ended from the end of its keeper's standard error.
pub(crate) fn cause_of_end(stderr: &str) -> Cause {
    let exited = stderr.trim_end().strip_suffix('.').and_then(|rest| rest.rsplit_once(EXITED));
    if let Some((text, Ok(status))) = exited.map(|(text, status)| (text, status.parse())) {
        Cause::Exited { text: text.into(), status }
    } else if let Some((program, text)) = stderr.split_once(CANNOT_RUN) {
        Cause::CannotRun { program: program.into(), text: text.into() }
    } else {
        Cause::quoted(stderr)
    }
}

/// The last line on standard error says how the program ended.
pub(super) fn run(arguments: Vec<OsString>) -> ! {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let _ = match runtime.as_ref().map(|runtime| runtime.block_on(keep(&arguments))) {
        Ok(Ok(code)) => writeln!(io::stderr(), "{EXITED}{code}."),
        Ok(Err(error)) => writeln!(io::stderr(), "{error}"),
        Err(error) => writeln!(io::stderr(), "{error}"),
    };
    process::exit(0);
}

async fn keep(arguments: &[OsString]) -> io::Result<i32> {
    let [lock, program, arguments @ ..] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminate = signal(SignalKind::terminate())?;
    descendants::adopt_orphans()?;
    let lock = (!lock.is_empty()).then(|| File::open(lock)).transpose()?;
    lock.as_ref().map(File::lock_shared).transpose()?;
    // The next server may have got past the lock already.
    if input_closes(Some(&Timespec::default())) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }

    let started = Command::new(program).args(arguments).process_group(0).spawn();
    let child = started.map_err(|error| io::Error::other(format!("{}{CANNOT_RUN}{error}", program.display())))?;
    let mut descendants = Descendants::of(Pid::from_child(&child));
    let exited = async {
        while !descendants.shell_has_exited() {
            child_ended.recv().await;
        }
    };
    let abandoned = async {
        _ = tokio::task::spawn_blocking(|| input_closes(None)).await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = exited => {}
        () = abandoned => {}
        Ok(Some(())) = tokio::task::spawn_blocking(until_lease_ends) => {}
        _ = terminate.recv() => {}
    }
    descendants.kill_all();
    Ok(descendants.exit_code())
}

/// `None` if there is no lease, or the server has gone.
fn until_lease_ends() -> Option<()> {
    let server = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?);
    let (mut renewals, mut ends) = (BufReader::new(&server), None);
    loop {
        let left = || ends.and_then(|_| Timespec::try_from(time_left(ends)).ok());
        let renewed = || poll(&mut [PollFd::new(&server, PollFlags::IN)], left().as_ref());
        if renewals.buffer().is_empty() && retry_on_intr(renewed).ok()? == 0 {
            return Some(());
        }
        ends = serde_json::from_str(&(&mut renewals).lines().next()?.ok()?).ok();
    }
}

/// Reads nothing, since the input is the program's.
fn input_closes(within: Option<&Timespec>) -> bool {
    let input = io::stdin();
    retry_on_intr(|| poll(&mut [PollFd::new(&input, PollFlags::HUP)], within)) != Ok(0)
}
