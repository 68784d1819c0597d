//! The `glob_search` tool.

use std::ops::ControlFlow;

use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Call, FileTool, MAX_OUTPUT_BYTES, Tool, ToolEffect, arguments, summary, walk};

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
}

impl FileTool for GlobSearch {
    type Arguments = Arguments;

    fn run(call: &Call, Arguments { pattern, path, head_limit }: Arguments) -> Result<ToolOutput, String> {
        let limit = head_limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_PATHS);
        let (mut text, mut count) = (String::new(), 0);
        walk::files(call, path.as_deref(), Some(&pattern), |path| {
            let line = format!("{}\n", path.display());
            if count == limit || text.len() + line.len() > MAX_OUTPUT_BYTES {
                text += &format!("[Truncated: more than {count} files match. Narrow the pattern or the path.]");
                return ControlFlow::Break(());
            }
            text += &line;
            count += 1;
            ControlFlow::Continue(())
        })?;
        if text.is_empty() {
            text = "[No files match.]".into();
        }
        Ok(ToolOutput { text, ..ToolOutput::default() })
    }
}
