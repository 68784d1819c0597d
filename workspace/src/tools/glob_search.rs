//! The `glob_search` tool.

use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::walk::Walk;
use super::{Call, FileTool, MAX_OUTPUT_BYTES, Tool, ToolEffect, arguments, summary};

pub(super) struct GlobSearch;

impl Tool for GlobSearch {
    fn name(&self) -> &'static str {
        "glob_search"
    }

    fn description(&self) -> &'static str {
        "List the workspace's files whose path matches a glob, one a line, sorted. Skips what .gitignore \
         names."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Reads
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Find", &arguments["pattern"])
    }
}

const DEFAULT_PATHS: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// Such as `src/**/*.{ts,vue}`. Without a slash it matches file names at any depth.
    pattern: String,
    /// The folder to search. Default: the whole workspace.
    path: Option<String>,
    /// The most paths to return. Default 200.
    head_limit: Option<usize>,
    /// Also search what .gitignore names.
    include_ignored: Option<bool>,
}

impl FileTool for GlobSearch {
    type Arguments = Arguments;

    fn run(call: &Call, arguments: Arguments) -> Result<ToolOutput, String> {
        let Arguments { pattern, path, head_limit, include_ignored } = arguments;
        let limit = head_limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_PATHS);
        let mut walk = Walk::new(call, path.as_deref(), Some(&pattern), include_ignored == Some(true))?;
        let (mut paths, mut ending) = (String::new(), String::new());
        for (count, file) in walk.by_ref().enumerate() {
            let line = format!("{}\n", file.path.display());
            if count == limit || paths.len() + line.len() > MAX_OUTPUT_BYTES {
                ending = format!("[Truncated: more than {count} files match. Narrow the pattern or the path.]");
                break;
            }
            paths += &line;
        }
        let unread = walk.note_on_unread();
        if paths.is_empty() {
            ending = format!("[No files match.{}]", walk.note_on_ignored(|_| Some(true)));
        }
        call.proceed()?;
        Ok(ToolOutput { text: paths + &unread + &ending, ..ToolOutput::default() })
    }
}
