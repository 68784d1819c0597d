//! How the command ends: the answer or the reason why there is none, and the exit code.

use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::process::ExitCode;

use actors::Client;
use actors::wire::{MessageQuery, Phase, Role, SessionId};
use anyhow::{Context, Result, bail};
use tokio::signal::unix::SignalKind;

use super::text;

const GO_ON: &str = "To go on from here: midcourse run --resume \"MESSAGE\"";

pub enum Ending {
    /// The run is over, with its error if that was seen.
    Over(Phase, Option<String>),
    Interrupted,
    /// Interrupted again while the tree was stopping.
    Abandoned,
    /// The run is left to resume, because of this signal.
    Left(SignalKind),
}

impl Ending {
    pub async fn conclude(self, client: &Client, id: SessionId, json: bool) -> Result<ExitCode> {
        let (signal, farewell) = match self {
            Self::Over(Phase::Completed, _) => {
                if !json {
                    print_answer(last_words(client, id, Role::Assistant).await?).await?;
                }
                return Ok(ExitCode::SUCCESS);
            }
            Self::Over(Phase::Failed, error) => {
                let error = match error {
                    Some(error) => error,
                    None => last_words(client, id, Role::System).await?,
                };
                bail!("The run failed: {}\n{GO_ON}", text::clean(&error))
            }
            Self::Over(..) => bail!("The run was stopped before it had an answer.\n{GO_ON}"),
            Self::Interrupted | Self::Abandoned => (SignalKind::interrupt(), format!("Stopped. {GO_ON}")),
            Self::Left(signal) => (signal, "The run is unfinished. To continue it: midcourse run --resume".into()),
        };
        let _ = writeln!(stderr(), "{farewell}");
        Ok(exit_code(signal))
    }
}

/// What a shell reports for a process that the signal killed.
pub fn exit_code(signal: SignalKind) -> ExitCode {
    ExitCode::from(128 + signal.as_raw_value() as u8)
}

/// Read from the store, so that it is whole whatever events were missed.
async fn last_words(client: &Client, id: SessionId, role: Role) -> Result<String> {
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
