//! Explains why an edit's text was not found: the passage most like it, and the differences that are hard to see.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use protocol::text::{first_chars, last_chars};

const MAX_PASSAGE_CHARS: usize = 4_000;
/// How much of a long line is shown on either side of the passage.
const MARGIN_CHARS: usize = 200;
/// Texts are compared by the runs of this many bytes that they share.
const RUN_BYTES: usize = 3;
/// Below it, a passage would mislead more than help.
const MIN_SHARED_PERCENT: usize = 40;
const MAX_NAMED: usize = 5;

/// Both texts have LF line ends.
pub(super) fn explain(file: &str, wanted: &str) -> String {
    let (file_outline, wanted_outline) = (outline(file), outline(wanted));
    let alike = file_outline.find(&wanted_outline).filter(|_| !wanted_outline.is_empty());
    let Some(start) = alike.or_else(|| most_similar(file_outline.as_bytes(), wanted_outline.as_bytes())) else {
        return "Nothing in the file is like it. Read the file again and copy the text exactly.".into();
    };
    let found = in_original(file, start..start + wanted_outline.len());
    let before = last_chars(file[..found.start].rsplit('\n').next().unwrap_or_default(), MARGIN_CHARS);
    let after = first_chars(file[found.end..].split('\n').next().unwrap_or_default(), MARGIN_CHARS);
    let passage = &file[found.start - before.len()..found.end + after.len()];

    let indent = before.len() - before.trim_end().len();
    let compared = &file[found.start - indent..found.end];
    let mut explanation = [
        name_extra(compared, wanted).map(|names| format!("The file has {names}, and old_string does not. ")),
        name_extra(wanted, passage).map(|names| format!("old_string has {names}, and the file does not. ")),
    ]
    .into_iter()
    .flatten()
    .collect::<String>();
    if alike.is_some() && explanation.is_empty() {
        explanation +=
            "It differs only in spacing or punctuation: look at indentation, blank lines and the ends of lines. ";
    }
    let (line, shown) = (file[..found.start].matches('\n').count() + 1, first_chars(passage, MAX_PASSAGE_CHARS));
    let cut = if shown.len() < passage.len() { "\n[Truncated: read the file for the rest.]" } else { "" };
    format!("{explanation}The nearest passage starts on line {line}:\n{shown}{cut}")
}

/// What a character looks like (nothing, if it is blank), and its name if it is easily taken for another.
fn appearance(character: char) -> (Option<char>, Option<&'static str>) {
    match character {
        ' ' | '\n' => (None, None),
        '\t' => (None, Some("a tab")),
        '\r' => (None, Some("a carriage return")),
        '\u{a0}' | '\u{202f}' => (None, Some("a no-break space")),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0f}' | '\u{feff}' => {
            (None, Some("an invisible character"))
        }
        '\u{300}'..='\u{36f}' => (None, Some("a combining accent")),
        '‘' | '’' => (Some('\''), Some("a curly quote")),
        '“' | '”' => (Some('"'), Some("a curly quote")),
        '‐'..='―' | '−' => (Some('-'), Some("a dash that is not a hyphen")),
        '！'..='～' => (char::from_u32(u32::from(character) - 0xfee0), Some("a full-width character")),
        _ if character.is_whitespace() => (None, Some("an unusual space")),
        _ if character.is_control() => (None, Some("a control character")),
        _ => (Some(character), None),
    }
}

/// The text as it looks at a glance.
fn outline(text: &str) -> String {
    text.chars().filter_map(|character| appearance(character).0).collect()
}

/// The part of `text` that a range of its outline was made from.
fn in_original(text: &str, range: Range<usize>) -> Range<usize> {
    let (mut found, mut position) = (0..0, 0);
    for (index, character) in text.char_indices() {
        let Some(shown) = appearance(character).0 else { continue };
        if position >= range.end {
            break;
        }
        if position <= range.start {
            found.start = index;
        }
        found.end = index + character.len_utf8();
        position += shown.len_utf8();
    }
    found
}

/// Where the stretch of `file` starts that shares most with `wanted`, and is as long.
fn most_similar(file: &[u8], wanted: &[u8]) -> Option<usize> {
    let runs: HashSet<_> = wanted.windows(RUN_BYTES).collect();
    let is_shared: Vec<_> = file.windows(RUN_BYTES).map(|run| runs.contains(run)).collect();
    let length = wanted.windows(RUN_BYTES).len();
    let (mut shared, mut most, mut start) = (0, 0, 0);
    for (index, enters) in is_shared.iter().enumerate() {
        shared += usize::from(*enters);
        shared -= usize::from(index >= length && is_shared[index - length]);
        if shared > most {
            (most, start) = (shared, (index + 1).saturating_sub(length));
        }
    }
    // A stretch that starts with text that is not shared would show the end of the line before.
    let unshared = is_shared.iter().skip(start).take_while(|is_shared| !**is_shared).count();
    (most > 0 && most * 100 >= length * MIN_SHARED_PERCENT).then_some(start + unshared)
}

/// Names the characters that are hard to see, and that `text` has and `other` lacks.
fn name_extra(text: &str, other: &str) -> Option<String> {
    let named =
        |text: &str| -> BTreeSet<_> { text.chars().filter_map(|each| Some((each, appearance(each).1?))).collect() };
    let (text, other) = (named(text), named(other));
    let extra = text.difference(&other).take(MAX_NAMED);
    let names: Vec<_> = extra.map(|(character, name)| format!("{name} (U+{:04X})", u32::from(*character))).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_match_shows_the_nearest_passage_and_names_what_is_hard_to_see() {
        let file =
            "Intro\n\nShe said “ready”.\nfn total() {\n\tlet price = 10\u{a0}000;\n}\nfirst  \nsecond\n价格：十元\n";
        for (wanted, named, passage) in [
            ("said \"ready\"", "file has a curly quote (U+201C), a curly quote (U+201D)", "line 3:\nShe said “ready”."),
            ("    let price", "file has a tab (U+0009)", "line 5:\n\tlet price = 10\u{a0}000;"),
            ("10 000", "file has a no-break space (U+00A0)", "line 5:\n\tlet price = 10\u{a0}000;"),
            ("价格:十元", "file has a full-width character (U+FF1A)", "line 9:\n价格：十元"),
            ("In\u{200b}tro", "old_string has an invisible character (U+200B)", "line 1:\nIntro"),
            ("first\nsecond", "only in spacing", "line 7:\nfirst  \nsecond"),
            ("fn totals() {\n\tlet price = 12", "", "line 4:\nfn total() {\n\tlet price = 10\u{a0}000;"),
            ("something else entirely", "Nothing in the file is like it", "exactly."),
            (" \t ", "Nothing in the file is like it", "exactly."),
        ] {
            let explanation = explain(file, wanted);
            assert!(explanation.contains(named) && explanation.ends_with(passage), "{wanted:?}: {explanation}");
        }
    }

    #[test]
    fn of_a_long_line_only_the_part_around_the_passage_is_shown() {
        let padding = "é".repeat(100_000);
        let explanation = explain(&format!("{padding}it’s here{padding}"), "it's here");
        assert!(explanation.contains("éit’s hereé") && explanation.len() < 1_000, "{explanation}");
    }
}
