//! The `grep_search` tool.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Call, FileTool, MAX_OUTPUT_BYTES, Tool, ToolEffect, arguments, summary, walk};

pub(super) struct GrepSearch;

impl Tool for GrepSearch {
    fn name(&self) -> &'static str {
        "grep_search"
    }

    fn description(&self) -> &'static str {
        "Search the workspace's text files for a regular expression. Returns `path:line:text`, with lines \
         counted from 1, up to 64 KiB. Skips binary files and what .gitignore names."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Reads
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Search for", &arguments["pattern"])
    }
}

const MAX_CONTEXT_LINES: usize = 100;
const MAX_SHOWN_LINE_BYTES: usize = 500;
/// A line must fit in memory to be searched.
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_REGEX_BYTES: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// A regular expression in ripgrep's syntax, matched within a line.
    pattern: String,
    /// The file or folder to search. Default: the whole workspace.
    path: Option<String>,
    /// Search only the files that match this, such as `*.rs`.
    glob: Option<String>,
    ignore_case: Option<bool>,
    /// Lines to show before and after each match, at most 100.
    context_lines: Option<usize>,
}

impl FileTool for GrepSearch {
    type Arguments = Arguments;

    fn run(
        call: &Call,
        Arguments { pattern, path, glob, ignore_case, context_lines }: Arguments,
    ) -> Result<ToolOutput, String> {
        walk::check_pattern(&pattern)?;
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(ignore_case.unwrap_or(false))
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(MAX_REGEX_BYTES)
            .dfa_size_limit(MAX_REGEX_BYTES)
            .build(&pattern)
            .map_err(|error| format!("Invalid pattern: {error}"))?;
        let context = context_lines.unwrap_or(0).min(MAX_CONTEXT_LINES);
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .before_context(context)
            .after_context(context)
            .build();

        let mut listing = Listing::default();
        walk::files(call, path.as_deref(), glob.as_deref(), |path| {
            let sink = FileSink { path, listing: &mut listing };
            let file = call.folder.open_file(path);
            if let Err(error) = file.and_then(|file| searcher.search_reader(&matcher, call.interruptible(file), sink)) {
                listing.add(&format!("[{} was not searched to its end: {error}]", path.display()));
            }
            if listing.is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let note = match &listing {
            Listing { is_full: true, .. } => "[Truncated: more lines match. Narrow the pattern, the path or the glob.]",
            Listing { text, .. } if text.is_empty() => "[No matches.]",
            _ => "",
        };
        Ok(ToolOutput { text: listing.text + note, ..ToolOutput::default() })
    }
}

#[derive(Default)]
struct Listing {
    text: String,
    is_full: bool,
}

impl Listing {
    /// Returns whether there was room.
    fn add(&mut self, line: &str) -> bool {
        self.is_full |= self.text.len() + line.len() >= MAX_OUTPUT_BYTES;
        if !self.is_full {
            self.text.extend([line, "\n"]);
        }
        !self.is_full
    }
}

struct FileSink<'a> {
    path: &'a Path,
    listing: &'a mut Listing,
}

impl FileSink<'_> {
    fn add(&mut self, number: Option<u64>, mark: char, line: &[u8]) -> bool {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches(['\r', '\n']);
        let shown = &line[..line.floor_char_boundary(MAX_SHOWN_LINE_BYTES)];
        let cut = if shown.len() < line.len() { " [line truncated]" } else { "" };
        self.listing.add(&format!("{}{mark}{}{mark}{shown}{cut}", self.path.display(), number.unwrap_or_default()))
    }
}

impl Sink for FileSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        Ok(self.add(line.line_number(), ':', line.bytes()))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.add(line.line_number(), '-', line.bytes()))
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        Ok(self.listing.add("--"))
    }
}
