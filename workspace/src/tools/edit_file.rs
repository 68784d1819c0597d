//! The `edit_file` tool.

use memchr::{memchr, memmem};
use protocol::ToolOutput;
use protocol::wire::FileChange;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::change::{self, LastSeen};
use super::text_format::{self, Encoding};
use super::{Call, FileTool, Tool, ToolEffect, arguments, nearest_passage, summary};
use crate::folder::check_size;

pub(super) struct EditFile;

impl Tool for EditFile {
    fn name(&self) -> &'static str {
        "edit_file"
    }

    fn description(&self) -> &'static str {
        "Replace exact text in a file in the workspace (up to 8 MiB). The file keeps its line ends and \
         everything outside the match."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Writes
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Edit", &arguments["path"])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Arguments {
    /// Relative to the workspace.
    path: String,
    /// The text to replace, with its indentation. It must occur once, unless `replace_all` is set.
    old_string: String,
    /// What takes its place.
    new_string: String,
    /// Replace every occurrence.
    replace_all: Option<bool>,
}

impl FileTool for EditFile {
    type Arguments = Arguments;

    fn preview(call: &Call, edit: Arguments) -> Result<Option<FileChange>, String> {
        let path = call.folder.resolve(&edit.path)?;
        let old = call.folder.read(&path).map_err(|error| error.to_string())?;
        let (new, _) = apply(&edit, &old)?;
        Ok(Some(crate::patch::describe(&path.to_string_lossy(), Some(&old), &new)))
    }

    fn run(call: &Call, edit: Arguments) -> Result<ToolOutput, String> {
        let failed = |error: &dyn std::fmt::Display| format!("Cannot edit {}: {error}", edit.path);
        let path = call.folder.resolve(&edit.path)?;
        let name = path.to_string_lossy();

        let lock = change::lock(call, &path)?;
        let old = call.folder.read(&path).map_err(|error| failed(&error))?;
        let (new, count) = apply(&edit, &old).map_err(|error| failed(&error))?;
        call.folder.replace(&path, &new).map_err(|error| failed(&error))?;
        drop(lock);

        let mut output = ToolOutput {
            text: format!("Edited {name}: {count} {}.", if count == 1 { "replacement" } else { "replacements" }),
            ..ToolOutput::default()
        };
        // A fresh fingerprint would let a later write_file replace text that the session never saw.
        match change::last_seen(call, &name, &old) {
            LastSeen::Never => {}
            LastSeen::Different => output.text.push_str(" The file also has other changes since you read it."),
            LastSeen::AsItIs => _ = output.seen.insert(name.into(), change::fingerprint(&new)),
        }
        Ok(output)
    }
}

/// The edited content and the number of replacements. LF and CRLF match each other.
pub(crate) fn apply(edit: &Arguments, content: &[u8]) -> Result<(Vec<u8>, usize), String> {
    let (old, new_lf) = (edit.old_string.replace("\r\n", "\n"), edit.new_string.replace("\r\n", "\n"));
    let new_crlf = new_lf.replace('\n', "\r\n");
    if old.is_empty() {
        return Err("old_string is empty. To create a file, use write_file.".into());
    }
    if old == new_lf {
        return Err("old_string and new_string are the same.".into());
    }

    let encoding = Encoding::of(content);
    if encoding == Encoding::Utf16 || (encoding == Encoding::Unknown && !(old.is_ascii() && new_lf.is_ascii())) {
        return Err(encoding.refusal());
    }

    let text = Unified::new(content);
    let finder = memmem::Finder::new(&old);
    let Some(first) = finder.find(&text.bytes) else {
        let explanation = match content.contains(&0) {
            true => "The file is binary, or text that is not UTF-8.".into(),
            false => nearest_passage::explain(&String::from_utf8_lossy(&text.bytes), &old),
        };
        return Err(format!("old_string was not found. {explanation}"));
    };
    if edit.replace_all != Some(true) && finder.find(&text.bytes[first + 1..]).is_some() {
        let count = finder.find_iter(&text.bytes).count().max(2);
        return Err(format!(
            "old_string occurs {count} times. Include more of the text around it, or set replace_all."
        ));
    }

    let (mut edited, mut copied, mut count, mut line_end) = (Vec::new(), 0, 0, 0);
    for start in finder.find_iter(&text.bytes) {
        // In GBK, Big5 and Shift JIS, a character's second byte can look like ASCII from `@` up.
        if encoding == Encoding::Unknown && start > 0 && !text.bytes[start - 1].is_ascii() && text.bytes[start] >= b'@'
        {
            return Err("the file is not UTF-8, and old_string may start in the middle of a character.".into());
        }
        if line_end <= start {
            line_end = memchr(b'\n', &text.bytes[start..]).map_or(text.bytes.len(), |distance| start + distance);
        }
        edited.extend_from_slice(&content[copied..text.original(start)]);
        edited.extend_from_slice(if text.is_crlf(line_end) { &new_crlf } else { &new_lf }.as_bytes());
        check_size(edited.len()).map_err(|error| error.to_string())?;
        copied = text.original(start + old.len());
        count += 1;
    }
    edited.extend_from_slice(&content[copied..]);
    text_format::check_replacement_characters(content, &edited)?;
    Ok((edited, count))
}

/// A file's content with every CRLF as LF, and the way back.
struct Unified {
    bytes: Vec<u8>,
    /// Where in `bytes` an LF stands for a CRLF.
    crlfs: Vec<usize>,
    /// How the last line end was written, which a last line without one follows.
    last_is_crlf: bool,
}

impl Unified {
    fn new(content: &[u8]) -> Self {
        let mut text = Self { bytes: Vec::with_capacity(content.len()), crlfs: Vec::new(), last_is_crlf: false };
        for line in content.split_inclusive(|byte| *byte == b'\n') {
            if let Some(line) = line.strip_suffix(b"\r\n") {
                text.bytes.extend_from_slice(line);
                text.crlfs.push(text.bytes.len());
                text.bytes.push(b'\n');
                text.last_is_crlf = true;
            } else {
                text.bytes.extend_from_slice(line);
                text.last_is_crlf &= !line.ends_with(b"\n");
            }
        }
        text
    }

    fn original(&self, position: usize) -> usize {
        position + self.crlfs.partition_point(|crlf| *crlf < position)
    }

    fn is_crlf(&self, line_end: usize) -> bool {
        if line_end == self.bytes.len() { self.last_is_crlf } else { self.crlfs.binary_search(&line_end).is_ok() }
    }
}
