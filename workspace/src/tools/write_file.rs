//! The `write_file` tool.

use std::io::ErrorKind;

use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Call, FileTool, Tool, ToolEffect, arguments, change, summary};

pub(super) struct WriteFile;

impl Tool for WriteFile {
    fn name(&self) -> &'static str {
        "write_file"
    }

    fn description(&self) -> &'static str {
        "Create or replace a file in the workspace (up to 8 MiB), making its folders. Refuses a file that \
         has changed since you read it. To change part of a file, use edit_file."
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

    fn run(call: &Call, Arguments { path: given, content }: Arguments) -> Result<ToolOutput, String> {
        let failed = |error| format!("Cannot write {given}: {error}");
        let path = call.folder.resolve(&given)?;
        let (name, new) = (path.to_string_lossy(), content.as_bytes());

        let lock = change::lock(call, &path)?;
        let old = match call.folder.read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other.map_err(failed)?),
        };
        let seen = [(name.to_string(), change::fingerprint(new))].into();
        match old.as_deref() {
            Some(old) if old == new => {
                return Ok(ToolOutput {
                    text: format!("{name} already has this content."),
                    seen,
                    ..ToolOutput::default()
                });
            }
            Some(old) if change::is_stale(call, &name, old) => {
                return Err(format!(
                    "{name} has changed since you read it. Read it again, so that the change is not lost."
                ));
            }
            _ => call.folder.replace(&path, new).map_err(failed)?,
        }
        drop(lock);

        let text = format!("{} {name} ({} bytes).", if old.is_some() { "Replaced" } else { "Created" }, new.len());
        Ok(ToolOutput { text, seen, ..ToolOutput::default() })
    }
}
