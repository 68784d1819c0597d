//! Lays out the notes that stay in the terminal's history.

use super::row::{Row, Tone, usable};
use crate::run::note::{Kind, Note};
use crate::run::text;

/// Each kind has its own sign, so that nothing depends on colour.
pub fn mark(kind: Kind) -> Row {
    match kind {
        Kind::Message => Row::of(Tone::Active, "›"),
        Kind::Prompt => Row::of(Tone::Notice, "?"),
        Kind::Started => Row::of(Tone::Active, "+"),
        Kind::Corrected => Row::of(Tone::Correction, "↻"),
        Kind::Success => Row::of(Tone::Good, "✓"),
        Kind::Failure => Row::of(Tone::Bad, "✗"),
        Kind::Stopped => Row::of(Tone::Faint, "■"),
        Kind::Warning => Row::of(Tone::Notice, "!"),
        Kind::Reply | Kind::Step | Kind::Detail => Row::of(Tone::Faint, "·"),
    }
}

/// A note as it stays in the log. Paragraphs stand apart, and short notes close together.
pub fn rows(note: &Note, previous: Option<Kind>, width: usize) -> Vec<Row> {
    let is_paragraph = |kind| matches!(kind, Kind::Reply | Kind::Message | Kind::Prompt);
    let apart = previous.is_some_and(|previous| is_paragraph(previous) || is_paragraph(note.kind));
    let mut rows = Vec::from_iter(apart.then(Row::default));
    let width = usable(width);
    let indented = width.saturating_sub(2);
    let lead = |index| if index == 0 { mark(note.kind).then(Tone::Plain, " ") } else { Row::of(Tone::Plain, "  ") };
    match note.kind {
        Kind::Reply => rows.extend(text::wrap(&note.detail, width).into_iter().map(|line| Row::of(Tone::Plain, line))),
        Kind::Prompt => {
            rows.push(lead(0).then(Tone::Strong, &note.headline));
            for line in note.detail.lines() {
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
        Kind::Started | Kind::Success | Kind::Stopped | Kind::Step | Kind::Detail => {
            rows.push(
                lead(0).then(Tone::Plain, &note.headline).then(Tone::Faint, format!("  {}", note.detail)).clip(width),
            );
        }
        Kind::Message | Kind::Corrected | Kind::Failure | Kind::Warning => {
            let tone = match note.kind {
                Kind::Message => Tone::Strong,
                Kind::Corrected => Tone::Correction,
                Kind::Failure => Tone::Bad,
                _ => Tone::Notice,
            };
            let whole = format!("{}  {}", note.headline, note.detail);
            let lines = text::wrap(whole.trim(), indented).into_iter().enumerate();
            rows.extend(lines.map(|(index, line)| lead(index).then(tone, line)));
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_wrapped_and_never_clipped() {
        let command = format!("$ echo {} && rm -r 目录", "x".repeat(100));
        let rows = rows(&Note::new(Kind::Prompt, "coder #2 asks", &command), None, 30);
        let shown: String = rows[1..].iter().map(|row| row.paint(false)).collect();
        assert_eq!(shown.replace(' ', ""), command.replace(' ', ""));
        assert!(rows.iter().all(|row| row.width() < 30));
    }
}
