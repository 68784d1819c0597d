//! The `write_file` tool.

use std::io::ErrorKind;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, Call, Output, Tool, Work, arguments, change, parses, summary};

pub(super) const TOOL: Tool = Tool {
    name: "write_file",
    description: "Create or replace a file in the workspace (up to 8 MiB), making its folders. Refuses a file that \
                  has changed since you read it. To change part of a file, use edit_file.",
    access: Access::Write,
    parameters: arguments::schema::<Arguments>,
    summarize: |arguments| summary("Write", &arguments["path"]),
    check: parses::<Arguments>,
    work: Work::Files(run),
};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Relative to the workspace.
    path: String,
    /// The file's whole text.
    content: String,
}

fn run(call: &Call) -> Result<Output, String> {
    let Arguments { path: given, content } = arguments::parse(&call.arguments)?;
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
            return Ok(Output { text: format!("{name} already has this content."), seen, ..Output::default() });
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
    Ok(Output { text, is_error: false, changes: vec![change::describe(&name, old.as_deref(), new)], seen })
}
