//! Takes the terminal over, draws on it, and gives it back as it was.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveToColumn, MoveUp, Show};
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap, EndSynchronizedUpdate,
};
use crossterm::{execute, queue};
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

use super::row::Row;

/// Between draws the cursor rests, hidden, at the start of the rows that are redrawn. A terminal keeps its cursor with
/// the text when a resize rewraps it, so those rows can always be erased without counting them.
pub struct Screen {
    original: Termios,
    pub colour: bool,
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    let known = tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    known.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let screen = Self { original: tcgetattr(io::stdin())?, colour };
        screen.take_over()?;
        Ok(screen)
    }

    fn take_over(&self) -> io::Result<()> {
        let mut raw = self.original.clone();
        raw.make_raw();
        // The other commands of a pipeline still write ordinary lines to this terminal.
        raw.output_modes = self.original.output_modes;
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        execute!(io::stderr(), Hide, EnableBracketedPaste)
    }

    fn give_back(&self) -> io::Result<()> {
        tcsetattr(io::stdin(), OptionalActions::Now, &self.original)?;
        execute!(io::stderr(), DisableBracketedPaste, Show)
    }

    /// Does what Ctrl-Z does, and returns when the job is continued.
    pub fn suspend(&self) {
        self.draw(&[], &[]);
        let _ = self.give_back();
        let _ = kill_current_process_group(Signal::TSTP);
        let _ = self.take_over();
    }

    /// Adds `log` for good, and replaces the rows below it. A terminal that has gone is reported by `SIGHUP`.
    pub fn draw(&self, log: &[Row], live: &[Row]) {
        let _ = self.frame(log, live).and_then(|frame| io::stderr().write_all(&frame));
    }

    fn frame(&self, log: &[Row], live: &[Row]) -> io::Result<Vec<u8>> {
        let mut frame = Vec::new();
        // Erasing from the screen's first cell makes some terminals save the screen to their history, so this erases
        // from the second, and the first with its row.
        queue!(frame, BeginSynchronizedUpdate, MoveToColumn(1), Clear(ClearType::FromCursorDown))?;
        queue!(frame, MoveToColumn(0), Clear(ClearType::UntilNewLine))?;
        for row in log {
            write!(frame, "{}\r\n", row.paint(self.colour))?;
        }
        // A terminal may think a character wider than we do, and a row that wrapped would upset the count.
        let rows = Vec::from_iter(live.iter().map(|row| row.paint(self.colour)));
        queue!(frame, DisableLineWrap, Print(rows.join("\r\n")), EnableLineWrap, MoveToColumn(0))?;
        if live.len() > 1 {
            queue!(frame, MoveUp(live.len() as u16 - 1))?;
        }
        queue!(frame, EndSynchronizedUpdate)?;
        Ok(frame)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.give_back();
    }
}
