//! Which of a tool's arguments a model means by a name. Models bring the names of other products' tools.

use protocol::text::headline;
use serde_json::{Map, Value};

/// Each real name, with the names that can mean nothing else. Of the real names that a tool has, the first one wins.
/// `timeout` is not among them, since it counts seconds in some products and milliseconds in others.
const SYNONYMS: &[(&str, &[&str])] = &[
    (
        "path",
        &["file_path", "file", "file_name", "target_file", "absolute_path", "dir", "dir_path", "directory", "folder"],
    ),
    ("cwd", &["workdir", "working_dir", "working_directory", "dir", "dir_path", "directory", "folder"]),
    ("command", &["cmd"]),
    ("content", &["contents", "text", "file_text"]),
    ("old_string", &["old_str", "old_text"]),
    ("new_string", &["new_str", "new_text"]),
    ("glob", &["include", "include_pattern", "file_pattern", "glob_pattern"]),
    ("pattern", &["query", "regex", "glob", "glob_pattern"]),
    ("ignore_case", &["case_insensitive", "-i"]),
    ("context_lines", &["context", "-C"]),
    ("head_limit", &["limit", "max_results"]),
    ("limit", &["max_lines"]),
    ("include_ignored", &["no_ignore"]),
    ("background", &["run_in_background", "is_background"]),
    ("timeout_seconds", &["timeout_secs", "timeout_sec"]),
    ("agent_type", &["subagent_type"]),
    ("task", &["prompt", "message"]),
];

/// These say why a call is made, and ask for nothing.
const REMARKS: [&str; 5] = ["description", "justification", "explanation", "reason", "comment"];

/// The arguments that have a value, each under the one of `fields` that it means.
pub(super) fn resolve(given: Map<String, Value>, fields: &[&str]) -> Result<Map<String, Value>, String> {
    let mut resolved = Map::new();
    for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
        match real(&name, fields) {
            Some(field) if resolved.get(field).is_some_and(|earlier| *earlier != value) => {
                return Err(format!("`{field}` is given twice, under two names and with different values."));
            }
            Some(field) => _ = resolved.insert(field.into(), value),
            None if is_empty(&value) || REMARKS.iter().any(|remark| is_spelling_of(&name, remark)) => {}
            None => {
                let known: Vec<_> = fields.iter().map(|field| format!("`{field}`")).collect();
                let (name, known) = (headline(&name, 80), known.join(", "));
                return Err(format!("there is no argument `{name}`. The arguments are: {known}."));
            }
        }
    }
    Ok(resolved)
}

pub(super) fn real<'a>(given: &str, fields: &[&'a str]) -> Option<&'a str> {
    let field = |name: &str| fields.iter().copied().find(|field| is_spelling_of(name, field));
    let meanings = SYNONYMS.iter().filter(|(_, synonyms)| synonyms.iter().any(|name| is_spelling_of(given, name)));
    field(given).or_else(|| meanings.into_iter().find_map(|(real, _)| field(real)))
}

/// `filePath` and `file-path` are spellings of `file_path`. A flag's letter case is its meaning: `-c` is not `-C`.
fn is_spelling_of(given: &str, name: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    if name.starts_with('-') { given == name } else { letters(given).eq(letters(name)) }
}

/// `false` and `0` are values: `overwrite: false` asks for something.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}
