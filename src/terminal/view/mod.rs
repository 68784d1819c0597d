//! Lays out the tree and the input line as rows that fit the terminal.

mod input;

use std::cmp::Reverse;
use std::time::Duration;

use actors::wire::{SessionId, Status};
use chrono::{DateTime, Utc};
use unicode_width::UnicodeWidthStr;

use super::editor::Editor;
use super::log::mark;
use super::row::{Row, Tone, WIDEST, usable};
use crate::terminal::log_entry::EntryKind;
use crate::terminal::prompts::Prompts;
use crate::terminal::tree::{Activity, Child, Tokens, Tree};
use crate::text;
pub use input::Footer;

pub const FRAME: Duration = Duration::from_millis(80);
/// How many of a running command's last lines are shown.
const OUTPUT_ROWS: usize = 4;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// Below this, tokens and time give way to the text.
const FIGURES_FROM: usize = 36;
/// Enough bytes for one row of any script, so that a frame's cost does not grow with the text.
const ROW_BYTES: usize = 4 * WIDEST;

/// What one frame is made from.
pub struct View<'a> {
    pub tree: &'a Tree,
    pub prompts: &'a Prompts,
    pub hint: Option<(SessionId, String)>,
    pub editor: &'a Editor,
    /// Present in a conversation.
    pub footer: Option<Footer<'a>>,
    pub width: usize,
    pub height: usize,
    pub elapsed: Duration,
    pub now: DateTime<Utc>,
}

impl View<'_> {
    /// Never more rows than the terminal has, because one that scrolled away could not be erased.
    pub fn rows(&self) -> Vec<Row> {
        let input = self.input();
        // A prompt is in the log above, and needs the room more than the tree does.
        let height = if self.hint.is_some() { self.height / 3 } else { self.height };
        let mut rows =
            if self.tree.is_busy() { self.tree_rows(height.saturating_sub(input.len())) } else { Vec::new() };
        rows.extend([Row::default()].into_iter().chain(input));
        let hidden = rows.len().saturating_sub(self.height);
        rows.into_iter().skip(hidden).map(|row| row.clip(usable(self.width))).collect()
    }

    fn tree_rows(&self, room: usize) -> Vec<Row> {
        let children = self.children(room.saturating_sub(4));
        let room = room.saturating_sub(children.len() + 5);
        let watched = self.tree.watched_activity();
        let output = text::last_lines(&watched.output, OUTPUT_ROWS.min(room));
        let reply = if watched.text.is_empty() { &self.tree.held_reply } else { &watched.text };
        let mut rows = self.reply(reply, room - output.len());
        rows.extend(output.into_iter().map(|line| Row::of(Tone::Faint, format!("  │ {line}"))));
        rows.extend([Row::default(), self.parent()].into_iter().chain(children));
        rows
    }

    /// The end of the text that is not in the log yet.
    fn reply(&self, reply: &str, room: usize) -> Vec<Row> {
        // Starting at a line's start keeps the words from jumping between rows as the text grows.
        let start = reply.len() - text::tail(reply, room * ROW_BYTES).len();
        let start =
            text::tail(&reply[..start], 16 * ROW_BYTES).rsplit('\n').next().map_or(start, |line| start - line.len());
        let shown = text::clean(&reply[start..]);
        if shown.trim().is_empty() || room == 0 {
            return Vec::new();
        }
        let lines = text::wrap(shown.trim(), usable(self.width));
        let hidden = lines.len().saturating_sub(room);
        [Row::default()]
            .into_iter()
            .chain(lines.into_iter().skip(hidden).map(|line| Row::of(Tone::Plain, line)))
            .collect()
    }

    fn parent(&self) -> Row {
        let (id, activity) = (self.tree.id, &self.tree.parent);
        if self.tree.is_parent_at_rest() {
            return Row::of(Tone::Faint, "·").then(Tone::Strong, " parent");
        }
        let held = activity.idle && activity.calls.is_empty() && self.tree.has_running_child();
        let state = match activity.text.is_empty() {
            false => Row::of(Tone::Faint, "writing"),
            true if held => Row::of(Tone::Faint, "waiting for its subagents"),
            true => self.activity(id, activity, self.text_width().saturating_sub(self.name_width())),
        };
        let name = self.working(id).then(Tone::Strong, " parent").pad(self.name_width());
        self.with_figures(name.join(state), activity.tokens, self.elapsed)
    }

    /// Two rows for a running child while they fit, then one, and then only as many children as fit.
    fn children(&self, room: usize) -> Vec<Row> {
        let mut shown = Vec::from_iter(self.tree.recent_children());
        let running = shown.iter().filter(|(_, child)| child.is_running()).count();
        let roomy = shown.len() + running <= room;
        let all = shown.len();
        if all > room {
            shown.sort_by_key(|(id, child)| Reverse((self.prompts.is_asking(**id), child.is_running(), **id)));
            shown.truncate(room.saturating_sub(1));
            shown.sort_by_key(|(id, _)| **id);
        }
        let (mut rows, name_width) = (Vec::new(), self.name_width());
        for (index, (id, child)) in shown.iter().enumerate() {
            let (branch, stem) = if index + 1 == all { ("└ ", "    ") } else { ("├ ", "│   ") };
            let name = Row::of(Tone::Faint, branch).join(self.name(**id, child)).pad(name_width);
            let task = child.latest().map_or("", |latest| &latest.task_description);
            let about = if child.is_running() && !roomy {
                self.activity(**id, &child.activity, self.text_width().saturating_sub(name_width))
            } else {
                Row::of(Tone::Plain, text::one_line(&task[..task.floor_char_boundary(ROW_BYTES)]))
            };
            rows.push(self.with_figures(name.join(about), child.tokens(), child.elapsed(self.now)));
            if child.is_running() && roomy {
                let width = usable(self.width).saturating_sub(stem.width());
                rows.push(Row::of(Tone::Faint, stem).join(self.activity(**id, &child.activity, width)));
            }
        }
        if shown.len() < all {
            rows.push(Row::of(Tone::Faint, format!("└ {} more", all - shown.len())));
        }
        rows
    }

    fn name(&self, id: SessionId, child: &Child) -> Row {
        let mark = match child.latest().map(|latest| latest.status) {
            Some(Status::Running) | None => self.working(id),
            Some(Status::Completed) => mark(EntryKind::Success),
            Some(Status::Failed) => mark(EntryKind::Failure),
            Some(Status::Cancelled) => mark(EntryKind::Stopped),
        };
        let name = mark.then(Tone::Strong, format!(" {}", self.tree.name(id)));
        match child.corrections() {
            0 => name,
            1 => name.then(Tone::Correction, " ↻"),
            count => name.then(Tone::Correction, format!(" ↻{count}")),
        }
    }

    /// Leaves room for a correction's mark, so that the columns stay still when one comes.
    fn name_width(&self) -> usize {
        let widest = self.tree.children.keys().map(|id| "├ ✓  ↻9".width() + self.tree.name(*id).width()).max();
        widest.unwrap_or("✓ parent ".width()) + 1
    }

    fn working(&self, id: SessionId) -> Row {
        if self.prompts.is_asking(id) {
            return mark(EntryKind::Prompt);
        }
        Row::of(Tone::Active, SPINNER[(self.elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()])
    }

    fn activity(&self, id: SessionId, activity: &Activity, width: usize) -> Row {
        if self.prompts.is_asking(id) {
            return Row::of(Tone::Notice, "waiting for your answer");
        }
        let said = text::one_line(text::tail(&activity.text, ROW_BYTES));
        let activity = match activity.calls.as_slice() {
            _ if activity.wait.is_some() => text::one_line(activity.wait.as_deref().unwrap_or_default()),
            [(_, call)] => match text::last_lines(&activity.output, 1).pop().filter(|_| id != self.tree.id) {
                Some(line) => format!("{} │ {line}", text::clip(&text::one_line(call), width / 2)),
                None => text::one_line(call),
            },
            [(_, call), more @ ..] => {
                let more = format!(" and {} more", more.len());
                text::clip(&text::one_line(call), width.saturating_sub(more.len())) + &more
            }
            [] if activity.thinking => "thinking".into(),
            [] if said.is_empty() => "waiting for the model".into(),
            [] => text::clip_start(&said, width),
        };
        Row::of(Tone::Faint, activity)
    }

    /// The columns to the left of the figures.
    fn text_width(&self) -> usize {
        usable(self.width).saturating_sub(figures(Tokens::default(), Duration::ZERO, self.width).width())
    }

    fn with_figures(&self, row: Row, tokens: Tokens, elapsed: Duration) -> Row {
        let width = self.text_width();
        row.clip(width).pad(width).then(Tone::Faint, figures(tokens, elapsed, self.width))
    }
}

fn figures(tokens: Tokens, elapsed: Duration, width: usize) -> String {
    let (tokens, elapsed) = (tokens.label(), text::elapsed(elapsed));
    match width {
        ..FIGURES_FROM => String::new(),
        FIGURES_FROM..70 => format!(" {tokens:>7} {elapsed:>6}"),
        _ => format!(" {tokens:>7} tokens {elapsed:>6}"),
    }
}

#[cfg(test)]
mod tests;
