//! Reads what the workspace tools returned, and quotes it as Markdown in which it stays text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::language::{Language, Words, worded};

const QUOTED_CHARACTERS: usize = 160;

/// The lines of a search's result, without the tool's own remarks.
pub(super) struct Listing<'a> {
    pub lines: Vec<&'a str>,
    truncated: bool,
}

/// A line that `grep_search` found.
pub(super) struct Hit<'a> {
    pub path: &'a str,
    pub line: usize,
    pub text: &'a str,
}

impl<'a> Listing<'a> {
    pub fn of(returned: &'a str) -> Self {
        let lines = returned.lines().filter(|line| !(line.starts_with('[') && line.ends_with(']'))).collect();
        Self { lines, truncated: returned.lines().next_back().is_some_and(is_truncation) }
    }

    pub fn total(&self, noun: Words, language: Language) -> String {
        let total = count(self.lines.len(), noun, language);
        if self.truncated { worded!(language, "more than {total}", "{total}以上") } else { total }
    }

    /// Those outside hidden files and folders come first.
    pub fn hits(&self) -> Vec<Hit<'a>> {
        // A path can hold colons too, so it ends at the first that a number follows.
        let parse = |found: &&'a str| {
            found.match_indices(':').find_map(|(end, _)| {
                let (line, text) = found[end + 1..].split_once(':')?;
                Some(Hit { path: &found[..end], line: line.parse().ok()?, text: text.trim() })
            })
        };
        let mut hits = Vec::from_iter(self.lines.iter().filter_map(parse));
        hits.sort_by_key(|hit| hit.path.starts_with('.'));
        hits
    }
}

fn is_truncation(line: &str) -> bool {
    line.starts_with("[Truncated")
}

pub(super) fn count(count: usize, noun: Words, language: Language) -> String {
    let plural = if count == 1 || language == Language::Chinese { "" } else { "s" };
    format!("{count} {}{plural}", language.pick(noun))
}

/// Each distinct name with how often it occurs, the commonest first.
pub(super) fn ranked<'a>(names: impl Iterator<Item = &'a str>) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::new();
    for name in names {
        *counts.entry(name).or_default() += 1;
    }
    let mut ranked = Vec::from_iter(counts);
    ranked.sort_by_key(|(_, count)| Reverse(*count));
    ranked
}

pub(super) fn code(text: &str) -> String {
    let text = shortened(text);
    let (fence, space) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

/// The first lines that `read_file` returned, or its error.
pub(super) fn excerpt(read: Result<&str, &str>, lines: usize) -> String {
    let text = read.unwrap_or_else(|error| error);
    let kept = text.lines().filter(|line| !is_truncation(line)).skip_while(|line| line.trim().is_empty());
    let quoted = Vec::from_iter(kept.take(lines).map(shortened)).join("\n");
    let fence = fence(&quoted, 3);
    format!("{fence}\n{}\n{fence}", quoted.trim_end())
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}

/// Longer than any run of backticks in the text, so that the text cannot end it.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}
