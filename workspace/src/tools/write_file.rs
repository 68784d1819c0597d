//! The `write_file` tool.

use std::fmt::Display;
use std::io::ErrorKind;

use protocol::ToolOutput;
use protocol::wire::FileChange;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::change::{self, LastSeen};
use super::text_format::{self, Encoding};
use super::{Call, FileTool, Tool, ToolEffect, arguments, summary};

pub(super) struct WriteFile;

impl Tool for WriteFile {
    fn name(&self) -> &'static str {
        "write_file"
    }

    fn description(&self) -> &'static str {
        "Create a file in the workspace (up to 8 MiB), making its folders, or replace one that you have read. To change \
         part of a file, use edit_file."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Writes
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Write", &arguments["path"])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// Relative to the workspace.
    path: String,
    /// The file's whole text.
    content: String,
}

impl FileTool for WriteFile {
    type Arguments = Arguments;

    fn preview(call: &Call, Arguments { path, content }: Arguments) -> Result<Option<FileChange>, String> {
        let path = call.folder.resolve(&path)?;
        let old = match call.folder.read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other.map_err(|error| error.to_string())?),
        };
        let old_bytes = old.as_deref().unwrap_or_default();
        let old_text = str::from_utf8(old_bytes).map_err(|_| Encoding::of(old_bytes).refusal())?;
        let new = text_format::in_format_of(old_text, &content);
        Ok(Some(crate::patch::describe(&path.to_string_lossy(), old.as_deref(), new.as_bytes())))
    }

    fn run(call: &Call, Arguments { path: given, content }: Arguments) -> Result<ToolOutput, String> {
        let failed = |error: &dyn Display| format!("Cannot write {given}: {error}");
        let path = call.folder.resolve(&given)?;
        let name = path.to_string_lossy();

        let lock = change::lock(call, &path)?;
        let old = match call.folder.read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other.map_err(|error| failed(&error))?),
        };
        let old_bytes = old.as_deref().unwrap_or_default();
        let old_text = str::from_utf8(old_bytes).map_err(|_| failed(&Encoding::of(old_bytes).refusal()))?;
        let new = text_format::in_format_of(old_text, &content);
        let seen = [(name.to_string(), change::fingerprint(new.as_bytes()))].into();
        if old.is_some() && old_text == new {
            let kept = if new == content { "" } else { ", and keeps its own line ends and byte-order mark" };
            let text = format!("{name} already has this content{kept}.");
            return Ok(ToolOutput { text, seen, ..ToolOutput::default() });
        }
        match change::last_seen(call, &name, old_bytes) {
            // There is nothing to lose.
            _ if old_bytes.is_empty() => {}
            LastSeen::AsItIs => {}
            LastSeen::Never if old_bytes.contains(&0) => {
                return Err(failed(&"the file is binary, or text that is not UTF-8. To replace it, delete it first."));
            }
            LastSeen::Never => {
                return Err(format!(
                    "{name} exists, and you have not read it, so it was not replaced. Read it with read_file first."
                ));
            }
            LastSeen::Different => {
                return Err(format!(
                    "{name} has changed since you read it. Read it again, so that the change is not lost."
                ));
            }
        }
        text_format::check_replacement_characters(old_bytes, new.as_bytes()).map_err(|error| failed(&error))?;
        call.folder.replace(&path, new.as_bytes()).map_err(|error| failed(&error))?;
        drop(lock);

        let text = format!("{} {name} ({} bytes).", if old.is_some() { "Replaced" } else { "Created" }, new.len());
        Ok(ToolOutput { text, seen, ..ToolOutput::default() })
    }
}
