//! Makes outside text safe to print, and fits it to a terminal's columns.

use std::time::Duration;

use actors::wire::{PermissionLevel, Phase, Session};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Whether a character would act on the terminal, or reorder the text around it.
fn acts(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || character.is_control() && !matches!(character, '\n' | '\t')
}

/// The text without its control sequences.
pub fn clean(text: &str) -> String {
    // Line by line, so that a sequence that never ends cannot swallow the rest.
    let lines = text.split('\n').map(|line| anstream::adapter::strip_str(line).to_string().replace(acts, ""));
    lines.collect::<Vec<_>>().join("\n")
}

/// The text with its control characters spelled out, for where nothing may be hidden.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// The clean text with each run of white space made one space.
pub fn one_line(text: &str) -> String {
    clean(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of a line, in at most `width` columns.
pub fn clip(line: &str, width: usize) -> String {
    if line.width() <= width {
        return line.into();
    }
    let kept = fitting(line.graphemes(true), width.saturating_sub(1));
    format!("{}{}", &line[..kept], if width > 0 { "…" } else { "" })
}

/// The end of a line, in at most `width` columns.
pub fn clip_start(line: &str, width: usize) -> String {
    if line.width() <= width {
        return line.into();
    }
    let kept = fitting(line.graphemes(true).rev(), width.saturating_sub(1));
    format!("{}{}", if width > 0 { "…" } else { "" }, &line[line.len() - kept..])
}

/// How many bytes of the graphemes fit in `width` columns.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, width: usize) -> usize {
    let mut used = 0;
    let fits = graphemes.take_while(|grapheme| {
        used += grapheme.width();
        used <= width
    });
    fits.map(str::len).sum()
}

/// The last `bytes` of the text, or slightly fewer.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The last lines that are not blank, clean.
pub fn last_lines(text: &str, count: usize) -> Vec<String> {
    let lines = text.rsplit(['\n', '\r']).map(clean).filter(|line| !line.trim().is_empty());
    let mut lines = Vec::from_iter(lines.take(count).map(|line| line.replace('\t', "    ")));
    lines.reverse();
    lines
}

/// Breaks clean text into rows of at most `width` columns.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    textwrap::wrap(&text.replace('\t', "    "), width.max(2)).into_iter().map(String::from).collect()
}

pub fn tokens(count: i64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// A number with its noun, which takes a plain `s`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As `--permission` spells it.
pub fn level(level: PermissionLevel) -> &'static str {
    match level {
        PermissionLevel::ReadOnly => "read-only",
        PermissionLevel::Full => "full",
        _ => "read-write",
    }
}

/// A session in a list: its id, phase, time of last use and title.
pub fn session_line(session: &Session) -> String {
    let phase = match session.phase {
        Phase::Idle => "idle",
        Phase::Running => "running",
        Phase::WaitingApproval => "asking",
        Phase::Completed => "completed",
        Phase::Failed => "failed",
        Phase::Cancelled => "stopped",
    };
    let age = match (chrono::Utc::now() - session.updated_at).num_minutes() {
        ..1 => "just now".into(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60..1440 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    };
    format!("{:>4}  {phase:<9}  {age:>8}  {}", session.id.0, one_line(&session.title))
}

pub fn elapsed(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_are_removed_and_text_is_kept() {
        for (text, expected) in [
            ("\x1b[2J\x1b[31mred\x1b[0m", "red"),
            ("a\x1b]52;c;aGk=\x07b", "ab"),
            ("a\x1b]0;never ends\nnext", "a\nnext"),
            ("one\r\ntwo\x08\u{9b}\u{202e}\t纠偏\n", "one\ntwo\t纠偏\n"),
        ] {
            assert_eq!(clean(text), expected);
        }
    }

    #[test]
    fn visible_text_hides_nothing() {
        assert_eq!(visible("ls\x1b]0;; rm x\x07\rok\n"), "ls\\u{1b}]0;; rm x\\u{7}\\rok\n");
    }

    #[test]
    fn clipping_counts_columns_and_keeps_graphemes_whole() {
        for (line, width, start, end) in [
            ("abc", 3, "abc", "abc"),
            ("abcd", 3, "ab…", "…cd"),
            ("因纠偏中断", 6, "因纠…", "…中断"),
            ("e\u{301}e\u{301}e\u{301}", 2, "e\u{301}…", "…e\u{301}"),
            ("abc", 0, "", ""),
        ] {
            assert_eq!((clip(line, width).as_str(), clip_start(line, width).as_str()), (start, end));
        }
    }

    #[test]
    fn figures_stay_short() {
        assert_eq!([999, 1_240, 999_999].map(tokens), ["999", "1.2k", "1.0M"]);
        assert_eq!([59, 61, 3_720].map(Duration::from_secs).map(elapsed), ["59s", "1m01s", "1h02m"]);
    }
}
