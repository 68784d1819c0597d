//! How the command ends: the answer or the reason why there is none, and the exit code.

use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::process::ExitCode;

use actors::Client;
use actors::wire::{MessageQuery, Phase, Role, SessionId};
use anyhow::{Context, Result, bail};
use tokio::signal::unix::SignalKind;

use crate::process::exit_code;
use crate::text;

const HOW_TO_CONTINUE: &str = "To go on from here: midcourse run --resume \"MESSAGE\"";

pub enum Exit {
    /// The run is over, with its error if that was seen.
    RunEnded(Phase, Option<String>),
    Interrupted,
    /// Interrupted again while the tree was stopping.
    InterruptedTwice,
    /// The run is left to resume, because of this signal.
    Signalled(SignalKind),
}

impl Exit {
    pub async fn report(self, client: &Client, id: SessionId, json: bool) -> Result<ExitCode> {
        let (signal, message) = match self {
            Self::RunEnded(Phase::Completed, _) => {
                if !json {
                    print_answer(last_message(client, id, Role::Assistant).await?).await?;
                }
                return Ok(ExitCode::SUCCESS);
            }
            Self::RunEnded(Phase::Failed, error) => {
                let error = match error {
                    Some(error) => error,
                    None => last_message(client, id, Role::System).await?,
                };
                bail!("The run failed: {}\n{HOW_TO_CONTINUE}", text::clean(&error))
            }
            Self::RunEnded(..) => bail!("The run was stopped before it had an answer.\n{HOW_TO_CONTINUE}"),
            Self::Interrupted | Self::InterruptedTwice => {
                (SignalKind::interrupt(), format!("Stopped. {HOW_TO_CONTINUE}"))
            }
            Self::Signalled(signal) => (signal, "The run is unfinished. To continue it: midcourse run --resume".into()),
        };
        let _ = writeln!(stderr(), "{message}");
        Ok(exit_code(signal))
    }
}

/// Read from the store, so that it is whole whatever events were missed.
async fn last_message(client: &Client, id: SessionId, role: Role) -> Result<String> {
    let page = client.messages(id, MessageQuery { round_limit: Some(1), ..MessageQuery::default() }).await?;
    let last = page.messages.into_iter().rfind(|message| message.role == role);
    Ok(last.map(|message| message.content).unwrap_or_default())
}

/// A file or a pipe gets the answer exactly as the model gave it.
async fn print_answer(answer: String) -> Result<()> {
    let answer = if stdout().is_terminal() { text::clean(&answer) } else { answer };
    let print = move || writeln!(stdout(), "{}", answer.strip_suffix('\n').unwrap_or(&answer));
    match tokio::task::spawn_blocking(print).await? {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("Cannot print the answer. `midcourse run --resume` prints it again"),
    }
}
