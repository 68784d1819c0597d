//! Lays out what the user types, with what is said above and below it.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{ROW_BYTES, View};
use crate::terminal::completion::Candidate;
use crate::terminal::row::{Row, Tone, usable};
use crate::text;

/// A longer text shows the rows around its cursor.
const MAX_ROWS: usize = 8;

/// What stands below a conversation's input.
pub struct Footer<'a> {
    pub candidates: &'a [Candidate],
    pub selected: usize,
    pub status: &'a str,
}

impl View<'_> {
    pub(super) fn input(&self) -> Vec<Row> {
        let (mut rows, tone, placeholder) = match (&self.hint, &self.footer) {
            (Some((id, hint)), _) => {
                let lines = text::wrap(&format!("{}: {hint}", self.tree.name(*id)), usable(self.width));
                let rows = lines.into_iter().map(|line| Row::of(Tone::Notice, line)).collect();
                (rows, Tone::Notice, "Enter answers · Tab to message the parent instead")
            }
            _ if self.prompts.hint().is_some() => {
                (Vec::new(), Tone::Active, "Type to message the parent · Tab to answer")
            }
            (_, None) => (Vec::new(), Tone::Active, "Type to message the parent · Ctrl-C stops"),
            _ if self.tree.watched.is_some() => {
                (Vec::new(), Tone::Active, "Type to message the parent · Esc stops watching")
            }
            _ if self.tree.is_busy() => {
                (Vec::new(), Tone::Active, "Type to message the parent, or /hint, /correct · Esc stops")
            }
            _ => (Vec::new(), Tone::Active, "Ask anything · / for commands · @ for files"),
        };
        for (index, row) in self.typed_rows().into_iter().enumerate() {
            let row = Row::of(tone, if index == 0 { "› " } else { "  " }).join(row);
            rows.push(if self.editor.is_empty() { row.then(Tone::Faint, placeholder) } else { row });
        }
        rows.extend(self.footer.iter().flat_map(|footer| self.footer_rows(footer)));
        rows
    }

    fn typed_rows(&self) -> Vec<Row> {
        let (width, most) = (usable(self.width).saturating_sub(2).max(2), MAX_ROWS.min(self.height / 3).max(1));
        let (before, after) = self.editor.halves();
        let (before, after) =
            (text::tail(before, most * ROW_BYTES), &after[..after.floor_char_boundary(most * ROW_BYTES)]);
        let ahead = after.graphemes(true).chain([" "]).enumerate().map(|(index, grapheme)| (index == 0, grapheme));
        let (mut rows, mut row, mut used, mut cursor_row) = (Vec::new(), Row::default(), 0, 0);
        for (is_cursor, grapheme) in before.graphemes(true).map(|grapheme| (false, grapheme)).chain(ahead) {
            let shown = if matches!(grapheme, "\n" | "\t") { " " } else { grapheme };
            if used + shown.width() > width {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            if is_cursor {
                cursor_row = rows.len();
            }
            row = row.then(if is_cursor { Tone::Cursor } else { Tone::Plain }, shown);
            used = if grapheme == "\n" { width + 1 } else { used + shown.width() };
        }
        rows.push(row);
        rows.into_iter().skip((cursor_row + 1).saturating_sub(most)).take(most).collect()
    }

    fn footer_rows(&self, footer: &Footer) -> Vec<Row> {
        if footer.candidates.is_empty() {
            let size = match self.editor.text().lines().count() {
                ..=MAX_ROWS => String::new(),
                lines => format!("{lines} lines · "),
            };
            return vec![Row::of(Tone::Faint, format!("  {size}{}", text::one_line(footer.status)))];
        }
        let widest = footer.candidates.iter().map(|candidate| candidate.text.width()).max().unwrap_or(0);
        let row = |(index, candidate): (usize, &Candidate)| {
            let (tone, mark) = if index == footer.selected { (Tone::Active, "▸ ") } else { (Tone::Plain, "  ") };
            Row::of(tone, format!("{mark}{}", candidate.text)).pad(widest + 4).then(Tone::Faint, &candidate.about)
        };
        footer.candidates.iter().enumerate().map(row).collect()
    }
}
