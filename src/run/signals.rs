//! What signals do to a run: an interrupt stops its tree, and the others leave it to resume.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use actors::Client;
use actors::wire::{Phase, SessionId};
use anyhow::Result;
use futures::future::OptionFuture;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::exit::Exit;
use super::follow::Follower;
use crate::process::exit_code;
use crate::terminal;

/// How long the last events of a stopped tree may take to be printed.
const LAST_EVENTS: Duration = Duration::from_secs(1);

pub struct Signals {
    interrupt: Signal,
    termination: Termination,
}

struct Termination {
    terminate: Signal,
    /// Caught only where there is a terminal to restore, since catching it would undo `nohup`.
    hangup: Option<Signal>,
}

impl Termination {
    async fn next(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.terminate.recv() => SignalKind::terminate(),
            Some(_) = OptionFuture::from(self.hangup.as_mut().map(Signal::recv)) => SignalKind::hangup(),
        }
    }
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let hangup = terminal::is_available().then(|| signal(SignalKind::hangup())).transpose()?;
        let termination = Termination { terminate: signal(SignalKind::terminate())?, hangup };
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, termination })
    }

    /// Follows the run until it ends or a signal ends the command. The terminal is restored when this returns.
    pub async fn follow_until_signalled(&mut self, follower: Follower, client: &Client, id: SessionId) -> Result<Exit> {
        let stopping = CancellationToken::new();
        let stop = async {
            self.interrupt.recv().await;
            stopping.cancel();
            let stopped = async {
                client.cancel(id).await?;
                tokio::time::sleep(LAST_EVENTS).await;
                Ok(Exit::Interrupted)
            };
            tokio::select! {
                exit = stopped => exit,
                _ = self.interrupt.recv() => Ok(Exit::InterruptedTwice),
            }
        };
        tokio::select! {
            exit = follower.follow(stopping.clone()) => exit.map(|exit| match exit {
                Exit::RunEnded(Phase::Cancelled, _) if stopping.is_cancelled() => Exit::Interrupted,
                exit => exit,
            }),
            exit = stop => exit,
            signal = self.termination.next() => Ok(Exit::Signalled(signal)),
        }
    }

    /// Keeps a reader of the answer that has stalled from making the command deaf to signals.
    pub async fn unless_signalled(&mut self, last_step: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
        tokio::select! {
            biased;
            code = last_step => code,
            _ = self.interrupt.recv() => Ok(exit_code(SignalKind::interrupt())),
            signal = self.termination.next() => Ok(exit_code(signal)),
        }
    }
}
