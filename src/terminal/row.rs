//! One row of the terminal, as pieces of text that each have a tone.

use crossterm::style::Stylize;
use unicode_width::UnicodeWidthStr;

use crate::text;

/// Longer lines are hard to read.
pub const WIDEST: usize = 120;

/// The last column stays empty, since terminals differ on what writing there does.
pub fn usable(width: usize) -> usize {
    width.saturating_sub(1).min(WIDEST)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Active,
    Good,
    Bad,
    Notice,
    Correction,
    Cursor,
}

#[derive(Clone, Debug, Default)]
pub struct Row(Vec<(Tone, String)>);

impl Row {
    pub fn of(tone: Tone, text: impl Into<String>) -> Self {
        Self::default().then(tone, text)
    }

    pub fn then(mut self, tone: Tone, text: impl Into<String>) -> Self {
        self.0.push((tone, text.into()));
        self
    }

    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.then(Tone::Plain, " ".repeat(missing))
    }

    pub fn clip(self, width: usize) -> Self {
        let (mut clipped, mut left) = (Self::default(), width);
        for (tone, piece) in self.0 {
            if piece.width() > left {
                return clipped.then(tone, text::clip(&piece, left));
            }
            left -= piece.width();
            clipped = clipped.then(tone, piece);
        }
        clipped
    }

    /// The terminal's own palette is used, so that the view suits light and dark themes.
    pub fn paint(&self, colour: bool) -> String {
        let paint = |(tone, text): &(Tone, String)| {
            let text = text.as_str();
            match tone {
                Tone::Cursor => text.reverse(),
                _ if !colour => text.stylize(),
                Tone::Plain => text.stylize(),
                Tone::Strong => text.bold(),
                Tone::Faint => text.dim(),
                Tone::Active => text.dark_cyan(),
                Tone::Good => text.dark_green(),
                Tone::Bad => text.dark_red(),
                Tone::Notice => text.dark_yellow(),
                Tone::Correction => text.dark_magenta(),
            }
            .to_string()
        };
        self.0.iter().map(paint).collect()
    }
}
