//! The `glob_search` tool.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, Call, MAX_OUTPUT_BYTES, Output, Tool, Work, arguments, parses, summary, walk};

pub(super) const TOOL: Tool = Tool {
    name: "glob_search",
    description: "List the workspace's files whose path matches a glob, one a line, sorted. Skips what .gitignore \
                  names.",
    access: Access::Read,
    parameters: arguments::schema::<Arguments>,
    summarize: |arguments| summary("Find", &arguments["pattern"]),
    check: parses::<Arguments>,
    work: Work::Files(run),
};

const DEFAULT_PATHS: usize = 200;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Such as `src/**/*.{ts,vue}`. Without a slash it matches file names at any depth.
    pattern: String,
    /// The folder to search. Default: the whole workspace.
    path: Option<String>,
    /// The most paths to return. Default 200.
    head_limit: Option<usize>,
}

fn run(call: &Call) -> Result<Output, String> {
    let Arguments { pattern, path, head_limit } = arguments::parse(&call.arguments)?;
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
    Ok(Output { text, ..Output::default() })
}
