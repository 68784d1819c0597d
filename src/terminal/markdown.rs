//! Renders a reply's Markdown as rows.

use std::sync::LazyLock;

use crossterm::style::{Attribute, Color};
use regex_lite::{Captures, Regex};
use termimad::{Alignment, CompoundStyle, MadSkin, StyledChar};

use super::row::{Row, Tone};

/// The library needs room for a list item's indent and number, which can have ten digits.
const MIN_WIDTH: usize = 20;

/// `text` must be clean. The terminal's own palette is used, so that it suits light and dark themes.
pub fn rows(text: &str, width: usize, colour: bool) -> Vec<Row> {
    let mut skin = MadSkin::no_style();
    skin.bullet = StyledChar::nude('•');
    skin.quote_mark = StyledChar::nude('│');
    if colour {
        skin.bold = CompoundStyle::with_attr(Attribute::Bold);
        skin.italic = CompoundStyle::with_attr(Attribute::Italic);
        skin.strikeout = CompoundStyle::with_attr(Attribute::CrossedOut);
        skin.inline_code = CompoundStyle::with_fg(Color::DarkCyan);
        skin.code_block.set_fg(Color::DarkCyan);
        skin.table.add_attr(Attribute::Dim);
        for header in &mut skin.headers {
            header.add_attr(Attribute::Bold);
        }
    }
    skin.headers[0].align = Alignment::Left;
    let text = escape_literal_asterisks(&text.replace('\t', "    "));
    let painted = skin.text(&text, Some(width.max(MIN_WIDTH))).to_string();
    painted.lines().map(|line| Row::of(Tone::Plain, line.trim_end())).collect()
}

/// The library takes any asterisk for emphasis, and would drop those of `2 * 3` and `*.rs`. So outside code only a
/// bullet, paired `**` and a pair of `*` around words keep their meaning.
fn escape_literal_asterisks(text: &str) -> String {
    let mut is_fenced = false;
    let escape_line = |line: &str| {
        let is_fence = line.starts_with("```");
        is_fenced ^= is_fence;
        if is_fence || is_fenced || line.starts_with("    ") {
            return line.to_owned();
        }
        let (bullet, rest) = line.split_at(line.len() - line.trim_start().strip_prefix("* ").unwrap_or(line).len());
        let bold_marks: usize = rest.split('`').step_by(2).map(|prose| prose.matches("**").count()).sum();
        let bold = if bold_marks.is_multiple_of(2) { "**" } else { r"\*\*" };
        let pieces = rest.split('`').enumerate().map(|(index, piece)| match index % 2 {
            0 => Vec::from_iter(piece.split("**").map(escape_all_but_italics)).join(bold),
            _ => piece.to_owned(),
        });
        format!("{bullet}{}", Vec::from_iter(pieces).join("`"))
    };
    Vec::from_iter(text.lines().map(escape_line)).join("\n")
}

fn escape_all_but_italics(prose: &str) -> String {
    static ITALICS_OR_ASTERISK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\B\*[^\s*./](?:[^*]*[^\s*/])?\*\B|(\*)").expect("the pattern is valid"));
    let escape = |found: &Captures| if found.get(1).is_some() { r"\*".to_owned() } else { found[0].to_owned() };
    ITALICS_OR_ASTERISK.replace_all(prose, escape).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn marks_are_rendered_and_code_is_kept_as_it_is() {
        let text = "# Plan\nFix **two** in `a_b`, since 2 * 3 is 6:\n* 第一 **/*.rs\n```rust\nlet a = *b * **c;\n```";
        let rows = Vec::from_iter(super::rows(text, 60, false).iter().map(|row| row.paint(false)));
        assert_eq!(rows, ["Plan", "Fix two in a_b, since 2 * 3 is 6:", "• 第一 **/*.rs", "let a = *b * **c;"]);
    }

    #[test]
    fn a_list_item_may_be_wider_than_the_terminal() {
        let rows =
            Vec::from_iter(super::rows("   1234567890. some words", 5, false).iter().map(|row| row.paint(false)));
        assert!(rows[0].contains("1234567890.") && rows.concat().contains("some"), "{rows:?}");
    }

    #[test]
    fn asterisks_around_words_are_italics_and_those_of_sums_and_globs_stay() {
        let shown = |text| super::rows(text, 60, false)[0].paint(false);
        assert_eq!(shown("*Not* this, but (*that one*)."), "Not this, but (that one).");
        for text in ["a*b*c and 2 * 3 * 4", "*.rs and *.md", "src/*/tests/* and *args, *rest"] {
            assert_eq!(shown(text), text);
        }
    }
}
