//! Splits an agent file into its settings and its body.
//!
//! Real front matter is often not YAML: a description has unquoted colons, or goes on over unindented lines. So it is
//! cut at its keys first, and each value is read as YAML if it is that, and otherwise taken as it stands.

use std::collections::BTreeMap;

use entity::warning::Cause;
use saphyr_parser::{Event, Parser, ScalarStyle};

/// In lower case, without `-` or `_`.
const KEYS: &[&str] =
    &["name", "description", "tools", "disallowedtools", "model", "effort", "maxturns", "isolation", "permissionmode"];

/// Each value is the items of a list, or one text. A key with no value is left out.
pub(super) type Settings = BTreeMap<&'static str, Vec<String>>;

struct Entry {
    /// Absent for a key that is ignored.
    key: Option<&'static str>,
    indent: usize,
    /// Whether what is indented below the key belongs to it, however it looks.
    is_block: bool,
    in_example: bool,
    value: String,
}

pub(super) fn split(text: &str) -> Result<(Settings, String), Cause> {
    let mut lines = text.trim_start().lines();
    if lines.next().map(str::trim_end) != Some("---") {
        return Err(Cause::NoFrontMatter);
    }
    let mut entries: Vec<Entry> = Vec::new();
    loop {
        let line = lines.next().ok_or(Cause::UnclosedFrontMatter)?;
        // It could hide a key, and a restriction that is not recognised would be dropped.
        if line.contains(|each: char| each.is_control() && each != '\t') {
            return Err(Cause::ControlCharacter);
        }
        match (Entry::start(line), entries.last_mut()) {
            (_, last) if line.trim() == "---" && !last.as_ref().is_some_and(|last| last.nests(indent(line))) => break,
            (Some((word, next)), last) if last.as_ref().is_none_or(|last| last.ends_at(word, &next)) => {
                entries.push(next)
            }
            (_, Some(last)) => last.extend(line),
            (_, None) => {}
        }
    }

    let mut settings = Settings::new();
    for Entry { key, value, .. } in entries {
        let Some((key, value)) = key.zip(read(&value)) else { continue };
        if settings.insert(key, value).is_some() {
            return Err(Cause::RepeatedKey { key: key.into() });
        }
    }
    Ok((settings, lines.collect::<Vec<_>>().join("\n").trim().into()))
}

impl Entry {
    /// The key as it is written, and its entry, if the line looks like `key: value`.
    fn start(line: &str) -> Option<(&str, Self)> {
        let (word, value) = line.split_once([':', '：'])?;
        let (word, value) = (word.trim().trim_matches(['"', '\'']), value.trim());
        if !word.starts_with(char::is_alphabetic) || !word.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
            return None;
        }
        let plain = word.to_lowercase().replace(['-', '_'], "");
        let entry = Self {
            key: KEYS.iter().copied().find(|key| *key == plain),
            indent: indent(line),
            is_block: value.is_empty() || value.starts_with(['|', '>', '#']),
            in_example: false,
            value: value.into(),
        };
        Some((word, entry))
    }

    fn nests(&self, indent: usize) -> bool {
        self.is_block && indent > self.indent
    }

    fn ends_at(&self, word: &str, next: &Self) -> bool {
        let is_prose = next.indent > self.indent || self.in_example || word.starts_with("Example");
        !self.nests(next.indent) && (next.key.is_some() || !(self.key == Some("description") && is_prose))
    }

    fn extend(&mut self, line: &str) {
        self.in_example = (self.in_example || line.contains("<example>")) && !line.contains("</example>");
        self.value.extend(["\n", line.trim_end()]);
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn read(value: &str) -> Option<Vec<String>> {
    yaml(&format!("key: {value}")).unwrap_or_else(|()| {
        let is_block_header = |line: &&str| matches!(*line, "|" | "|-" | "|+" | ">" | ">-" | ">+");
        Some(vec![value.lines().map(str::trim).skip_while(is_block_header).collect::<Vec<_>>().join("\n")])
    })
}

/// The value of a document with one key. Reading events leaves aliases unexpanded, so a small file stays small.
fn yaml(document: &str) -> Result<Option<Vec<String>>, ()> {
    let (mut texts, mut is_list, mut mappings) = (Vec::new(), false, 0);
    for event in Parser::new_from_str(document) {
        match event.map_err(drop)?.0 {
            Event::Scalar(text, ScalarStyle::Plain, ..) if matches!(&*text, "" | "~" | "null") => {}
            Event::Scalar(text, ..) => texts.push(text.into_owned()),
            Event::SequenceStart(..) => is_list = true,
            Event::MappingStart(..) if mappings == 0 => mappings += 1,
            Event::MappingStart(..) | Event::Alias(_) => return Err(()),
            _ => {}
        }
    }
    Ok((is_list || texts.len() > 1).then(|| texts.into_iter().skip(1).collect()))
}
