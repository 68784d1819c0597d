//! The server's side of a supervisor: sets it up, renews its lease, and runs commands under it.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::plain_text::PlainText;
use super::{Exit, Lease, Plan, Report, Request, Setup};

/// The most that Linux lets a pipe hold by default.
const PIPE_BYTES: u64 = 1 << 20;
const READ_BYTES: usize = 64 << 10;

/// Dropping it ends the supervisor, with its commands and its sandbox.
pub(crate) struct SupervisorHandle {
    socket: Arc<UnixStream>,
    process: JoinHandle<()>,
}

impl SupervisorHandle {
    pub(super) async fn start(mut program: Command, setup: &Setup, lease: Option<Lease>) -> io::Result<Self> {
        let (mut socket, theirs) = socket_pair()?;
        let mut process = program.stdin(theirs).spawn()?;
        drop(program);
        write_line(&mut socket, setup).await?;
        let answer = BufReader::new(&mut socket).lines().next_line().await?;
        let answer = answer.ok_or_else(|| io::Error::other("its supervisor ended at the start"))?;
        serde_json::from_str::<Result<(), String>>(&answer)?.map_err(io::Error::other)?;

        let socket = Arc::new(socket);
        let renewed = socket.clone();
        let process = tokio::spawn(async move {
            tokio::select! {
                _ = process.wait() => {}
                Some(()) = pass_on_renewals(lease, &renewed) => {}
            }
        });
        Ok(Self { socket, process })
    }

    pub fn has_ended(&self) -> bool {
        self.process.is_finished()
    }

    /// Returns once all the command's processes have ended. Dropping the future ends them too.
    pub async fn run(
        &self,
        plan: &Plan,
        watcher: Option<OwnedFd>,
        mut print: impl FnMut(&str),
        cancel: &CancellationToken,
    ) -> io::Result<Exit> {
        let ((mut socket, theirs), (reader, writer)) = (socket_pair()?, io::pipe()?);
        let mut output = Receiver::from_owned_fd(reader.into())?;
        send(&self.socket, Request::Start { socket: theirs, output: writer.into(), watcher }).await?;
        write_line(&mut socket, plan).await?;

        let (reports, mut to_reaper) = socket.split();
        let mut reports = BufReader::new(reports).lines();
        let (mut text, mut bytes) = (PlainText::default(), Vec::with_capacity(READ_BYTES));
        let (mut is_open, mut is_cancelled) = (true, false);
        let exit = loop {
            tokio::select! {
                biased;
                report = reports.next_line() => match report.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()) {
                    Some(Report::Exited(exit)) => break exit,
                    Some(Report::Failed(why)) => return Err(io::Error::other(why)),
                    None => return Err(io::Error::other(
                        "the process that watched over it ended without a report, so its outcome is unknown",
                    )),
                },
                () = cancel.cancelled(), if !is_cancelled => {
                    is_cancelled = true;
                    let _ = to_reaper.shutdown().await;
                }
                read = output.read_buf(&mut bytes), if is_open => {
                    is_open = matches!(read, Ok(1..));
                    print(&text.decode(&bytes, false));
                    bytes.clear();
                    // A flood must not keep the thread from its other sessions.
                    tokio::task::yield_now().await;
                }
            }
        };
        // Takes what is in the pipe without waiting for its end, which a survivor could put off for ever.
        let _ = File::from(output.into_nonblocking_fd()?).take(PIPE_BYTES).read_to_end(&mut bytes);
        print(&text.decode(&bytes, true));
        Ok(exit)
    }
}

impl Drop for SupervisorHandle {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&*self.socket, rustix::net::Shutdown::Both);
    }
}

fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}

async fn send(supervisor: &UnixStream, request: Request) -> io::Result<()> {
    supervisor.async_io(Interest::WRITABLE, || request.send(supervisor)).await
}

pub(super) async fn write_line(writer: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    writer.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await
}

async fn pass_on_renewals(lease: Option<Lease>, supervisor: &UnixStream) -> Option<()> {
    let mut lease = lease?;
    loop {
        lease.changed().await.ok()?;
        let ends = *lease.borrow_and_update();
        send(supervisor, Request::RenewLease(ends)).await.ok()?;
    }
}
