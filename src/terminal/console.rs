//! The user's side of a session: a live terminal, or else plain lines in and out.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use actors::wire::SessionId;
use tokio::sync::mpsc;

use super::chat_input::ChatInput;
use super::live::{self, Terminal};
use super::log_entry::LogEntry;
use super::prompts::Prompts;
use super::tree::Tree;
use crate::prompt::Response;

pub enum Console {
    Live(Box<Terminal>),
    /// The lines of a piped standard input.
    Plain(Option<mpsc::Receiver<String>>),
}

pub enum Input {
    /// For the parent.
    Message(String),
    /// For the prompt that is shown.
    Answer(String),
    /// Esc, in a conversation.
    Escape,
    /// Ctrl-C on an empty line, in a conversation.
    Interrupt,
    /// Ctrl-D on an empty line, or the end of a piped input.
    End,
    /// Only the view has changed.
    Nothing,
}

impl Console {
    pub fn open(max_message_bytes: usize, chat: Option<ChatInput>) -> io::Result<Self> {
        if live::is_available() {
            return Ok(Self::Live(Box::new(Terminal::open(max_message_bytes, chat)?)));
        }
        let (sender, lines) = mpsc::channel(1);
        // Reading a terminal from the background would suspend the process.
        if !io::stdin().is_terminal() {
            std::thread::spawn(move || read_lines(io::stdin().lock(), max_message_bytes, &sender));
        }
        Ok(Self::Plain(Some(lines)))
    }

    pub fn log(&mut self, entry: LogEntry) {
        match self {
            Self::Live(terminal) => terminal.log(entry),
            // A log that nobody reads any more is no reason to stop working.
            Self::Plain(_) => drop(io::stderr().write_all(format!("{}\n", entry.plain()).as_bytes())),
        }
    }

    /// Dropping the future loses nothing.
    pub async fn input(&mut self) -> Input {
        match self {
            Self::Live(terminal) => terminal.input().await,
            Self::Plain(None) => std::future::pending().await,
            Self::Plain(Some(lines)) => lines.recv().await.map(Input::Message).unwrap_or_else(|| {
                *self = Self::Plain(None);
                Input::End
            }),
        }
    }

    /// Brings the view up to date. Where nobody can be asked, returns the response to the next prompt instead.
    pub fn present(&mut self, tree: &Tree, prompts: &mut Prompts) -> Option<(SessionId, Response)> {
        if let Self::Live(terminal) = self {
            terminal.present(tree, prompts);
            return None;
        }
        let (session, response, entry) = prompts.dismiss(|session| tree.name(session))?;
        self.log(entry);
        Some((session, response))
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// The line below a conversation's input.
    pub fn set_status(&mut self, status: String) {
        if let Self::Live(terminal) = self {
            terminal.set_status(status);
        }
    }

    /// Puts a line that was refused back where it was typed.
    pub fn give_back(&mut self, line: String) {
        if let Self::Live(terminal) = self {
            terminal.give_back(&line);
        }
    }

    /// The prompt that was shown is gone.
    pub fn withdraw(&mut self) {
        if let Self::Live(terminal) = self {
            terminal.withdraw();
        }
    }

    /// Standard output is about to be written to.
    pub fn make_room(&mut self) {
        if let Self::Live(terminal) = self
            && io::stdout().is_terminal()
        {
            terminal.erase();
        }
    }
}

/// Of a line that is too long, just enough is passed on for the runtime to refuse it.
fn read_lines(mut input: impl BufRead, max_bytes: usize, lines: &mpsc::Sender<String>) -> io::Result<()> {
    const BYTE_ORDER_MARK_AND_LINE_END: u64 = 5;
    loop {
        let mut bytes = Vec::new();
        if input.by_ref().take(max_bytes as u64 + BYTE_ORDER_MARK_AND_LINE_END).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(());
        }
        if !bytes.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        if !line.trim().is_empty() && lines.blocking_send(line.into()).is_err() {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn piped_lines_read_the_same_however_they_were_saved() {
        let (sender, mut lines) = mpsc::channel(8);
        read_lines("\u{feff}one\r\n\r\n  \n0123456789abcdef\n纠\nlast".as_bytes(), 4, &sender).unwrap();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| lines.try_recv().ok())), ["one", "012345678", "纠", "last"]);
    }
}
