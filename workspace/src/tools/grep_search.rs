//! The `grep_search` tool.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use parking_lot::Mutex;
use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::children::Entry;
use super::glob::check_pattern;
use super::threads::on_threads;
use super::walk::Walk;
use super::{Call, FileTool, MAX_OUTPUT_BYTES, Tool, ToolEffect, arguments, summary};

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
/// How much of the ignored files is read, to tell whether they hold what a search did not find.
const MAX_IGNORED_BYTES: u64 = 8 << 20;
/// The files that a thread takes at a time.
const BATCH_FILES: usize = 64;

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
    /// Also search what .gitignore names.
    include_ignored: Option<bool>,
}

impl FileTool for GrepSearch {
    type Arguments = Arguments;

    fn run(call: &Call, arguments: Arguments) -> Result<ToolOutput, String> {
        let Arguments { pattern, path, glob, ignore_case, context_lines, include_ignored } = arguments;
        check_pattern(&pattern)?;
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(ignore_case.unwrap_or(false))
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(MAX_REGEX_BYTES)
            .dfa_size_limit(MAX_REGEX_BYTES)
            .build(&pattern)
            .map_err(|error| format!("Invalid pattern: {error}\nTo find a special character, put a \\ before it."))?;
        let context = context_lines.unwrap_or(0).min(MAX_CONTEXT_LINES);
        let searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .before_context(context)
            .after_context(context)
            .build();
        let mut search = Search { call, matcher, searcher };

        let mut walk = Walk::new(call, path.as_deref(), glob.as_deref(), include_ignored == Some(true))?;
        let listing = search.in_parallel(&mut walk);
        let mut notes = walk.note_on_unread();
        if context_lines > Some(context) {
            notes += &format!("[At most {MAX_CONTEXT_LINES} lines of context are shown.]\n");
        }
        if listing.is_full {
            notes += "[Truncated: more lines match. Narrow the pattern, the path or the glob.]";
        } else if listing.text.is_empty() {
            let mut bytes_left = MAX_IGNORED_BYTES;
            let ignored = walk.note_on_ignored(|file| {
                let size = call.folder.dir.metadata(file.real_path()).map_or(0, |found| found.len());
                bytes_left = bytes_left.checked_sub(size)?;
                Some(search.in_files(std::slice::from_ref(file)).has_match)
            });
            notes += &format!("[No matches.{ignored}]");
        }
        call.proceed()?;
        Ok(ToolOutput { text: listing.text + &notes, ..ToolOutput::default() })
    }
}

/// What one thread needs to search files.
#[derive(Clone)]
struct Search<'a> {
    call: &'a Call,
    matcher: RegexMatcher,
    searcher: Searcher,
}

impl Search<'_> {
    /// Threads take batches in the walk's order and finish each one, so the result is the same as one thread's.
    fn in_parallel(&mut self, walk: &mut Walk) -> Listing {
        let first: Vec<_> = walk.take(BATCH_FILES).collect();
        let mut listing = self.in_files(&first);
        if first.len() < BATCH_FILES || listing.is_full {
            return listing;
        }

        let batches = std::iter::repeat_with(|| walk.take(BATCH_FILES).collect::<Vec<_>>());
        let batches = Mutex::new(batches.take_while(|batch| !batch.is_empty()).enumerate());
        let (found, bytes) = (Mutex::new(BTreeMap::new()), AtomicUsize::new(listing.text.len()));
        let original = Mutex::new(self);
        on_threads(usize::MAX, || {
            let mut search = Self::clone(&original.lock());
            while bytes.load(Ordering::Relaxed) <= MAX_OUTPUT_BYTES {
                let Some((number, batch)) = batches.lock().next() else { return };
                let part = search.in_files(&batch);
                bytes.fetch_add(if part.is_full { MAX_OUTPUT_BYTES + 1 } else { part.text.len() }, Ordering::Relaxed);
                found.lock().insert(number, part);
            }
        });
        for part in found.into_inner().into_values() {
            listing.append(&part);
        }
        listing
    }

    fn in_files(&mut self, files: &[Entry]) -> Listing {
        let mut listing = Listing::default();
        for file in files {
            let sink = FileSink { path: &file.path, listing: &mut listing, has_match: false };
            let opened = self.call.folder.open_file(file.real_path()).map(|file| self.call.interruptible(file));
            if let Err(error) = opened.and_then(|reader| self.searcher.search_reader(&self.matcher, reader, sink)) {
                listing.add(&format!("[{} was not searched to its end: {error}]", file.path.display()));
            }
            if listing.is_full {
                break;
            }
        }
        listing
    }
}

#[derive(Default)]
struct Listing {
    text: String,
    has_match: bool,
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

    fn append(&mut self, other: &Self) {
        for line in other.text.split_terminator('\n') {
            self.add(line);
        }
        self.has_match |= other.has_match;
        self.is_full |= other.is_full;
    }
}

struct FileSink<'a> {
    path: &'a Path,
    listing: &'a mut Listing,
    /// In this file.
    has_match: bool,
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
        (self.has_match, self.listing.has_match) = (true, true);
        Ok(self.add(line.line_number(), ':', line.bytes()))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.add(line.line_number(), '-', line.bytes()))
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        Ok(self.listing.add("--"))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        if self.has_match { Err(io::Error::other("the rest is binary")) } else { Ok(false) }
    }
}
