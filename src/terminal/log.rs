//! Lays out the entries that stay in the terminal's history.

use super::markdown;
use super::row::{Row, Tone, usable};
use crate::terminal::log_entry::{Attachment, EntryKind, LogEntry};
use crate::text;

/// A long paste would push everything else out of sight.
const MESSAGE_ROWS: usize = 12;

/// Each kind has its own sign, so that nothing depends on colour.
pub fn mark(kind: EntryKind) -> Row {
    match kind {
        EntryKind::UserMessage => Row::of(Tone::Active, "›"),
        EntryKind::Prompt => Row::of(Tone::Notice, "?"),
        EntryKind::Started => Row::of(Tone::Active, "+"),
        EntryKind::Corrected => Row::of(Tone::Correction, "↻"),
        EntryKind::Success => Row::of(Tone::Good, "✓"),
        EntryKind::Failure | EntryKind::FailedStep => Row::of(Tone::Bad, "✗"),
        EntryKind::Stopped => Row::of(Tone::Faint, "■"),
        EntryKind::Warning => Row::of(Tone::Notice, "!"),
        EntryKind::ParentText | EntryKind::Report | EntryKind::Link | EntryKind::Step | EntryKind::Detail => {
            Row::of(Tone::Faint, "·")
        }
    }
}

/// An entry as it stays in the log. Paragraphs stand apart, and short entries close together.
pub fn rows(entry: &LogEntry, previous: Option<EntryKind>, width: usize, colour: bool) -> Vec<Row> {
    let is_paragraph =
        |kind| matches!(kind, EntryKind::ParentText | EntryKind::UserMessage | EntryKind::Prompt | EntryKind::Report);
    let apart = previous.is_some_and(|previous| is_paragraph(previous) || is_paragraph(entry.kind));
    let mut rows = Vec::from_iter(apart.then(Row::default));
    let width = usable(width);
    let indented = width.saturating_sub(2);
    let lead = |index| if index == 0 { mark(entry.kind).then(Tone::Plain, " ") } else { Row::of(Tone::Plain, "  ") };
    match entry.kind {
        EntryKind::ParentText => {
            rows.extend((!entry.headline.is_empty()).then(|| Row::of(Tone::Faint, &entry.headline).clip(width)));
            rows.extend(markdown::rows(&entry.detail, width, colour));
        }
        EntryKind::Report => {
            rows.extend(text::wrap(&entry.detail, indented).into_iter().map(|line| lead(1).then(Tone::Plain, line)))
        }
        EntryKind::Link => rows.push(lead(1).then(Tone::Active, &entry.detail)),
        EntryKind::Prompt => {
            rows.push(lead(0).then(Tone::Strong, &entry.headline));
            for line in entry.detail.lines() {
                let tone = match line.get(..2) {
                    Some("+ ") => Tone::Good,
                    Some("- ") => Tone::Bad,
                    Some("$ ") => Tone::Strong,
                    _ => Tone::Plain,
                };
                let pieces = text::wrap(line, width.saturating_sub(4)).into_iter().enumerate();
                rows.extend(pieces.map(|(index, piece)| lead(1).pad(2 + 2 * index.min(1)).then(tone, piece)));
            }
        }
        EntryKind::Started | EntryKind::Success | EntryKind::Stopped | EntryKind::Step | EntryKind::Detail => {
            rows.push(
                lead(0).then(Tone::Plain, &entry.headline).then(Tone::Faint, format!("  {}", entry.detail)).clip(width),
            );
        }
        EntryKind::UserMessage
        | EntryKind::Corrected
        | EntryKind::Failure
        | EntryKind::FailedStep
        | EntryKind::Warning => {
            let tone = match entry.kind {
                EntryKind::UserMessage => Tone::Strong,
                EntryKind::Corrected => Tone::Correction,
                EntryKind::Failure | EntryKind::FailedStep => Tone::Bad,
                _ => Tone::Notice,
            };
            let whole = format!("{}  {}", entry.headline, entry.detail);
            let mut lines = text::wrap(whole.trim(), indented);
            if entry.kind == EntryKind::UserMessage && lines.len() > MESSAGE_ROWS {
                let more = lines.split_off(MESSAGE_ROWS - 1).len();
                lines.push(text::clip(&format!("… {more} more rows"), indented));
            }
            let lines = lines.into_iter().enumerate();
            rows.extend(lines.map(|(index, line)| lead(index).then(tone, line)));
        }
    }
    if let Some(attachment) = &entry.attachment {
        rows.extend(attachment_rows(attachment, width));
    }
    rows
}

fn attachment_rows(attachment: &Attachment, width: usize) -> impl Iterator<Item = Row> {
    attachment.lines.iter().map(move |line| {
        let tone = match line.chars().next().filter(|_| attachment.is_patch) {
            Some('+') => Tone::Good,
            Some('-') => Tone::Bad,
            _ => Tone::Faint,
        };
        Row::of(Tone::Faint, "  │ ").then(tone, line.replace('\t', "    ")).clip(width)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_wrapped_and_never_clipped() {
        let command = format!("$ echo {} && rm -r 目录", "x".repeat(100));
        let rows = rows(&LogEntry::new(EntryKind::Prompt, "coder #2 asks", &command), None, 30, false);
        let shown: String = rows[1..].iter().map(|row| row.paint(false)).collect();
        assert_eq!(shown.replace(' ', ""), command.replace(' ', ""));
        assert!(rows.iter().all(|row| row.width() < 30));
    }
}
