//! The `read_file` tool.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::change::fingerprint;
use super::{Call, FileTool, MAX_OUTPUT_BYTES, Tool, ToolEffect, arguments, summary};
use crate::folder::read_start;

pub(super) struct ReadFile;

impl Tool for ReadFile {
    fn name(&self) -> &'static str {
        "read_file"
    }

    fn description(&self) -> &'static str {
        "Read a text file in the workspace. Returns its lines as they are, up to 64 KiB, and a note in \
         square brackets if more follow."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Reads
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Read", &arguments["path"])
    }
}

pub const EMPTY_FILE: &str = "[The file is empty.]";
const DEFAULT_LINES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// Relative to the workspace.
    path: String,
    /// Lines to skip: 0 starts at the first.
    offset: Option<usize>,
    /// The most lines to return. Default 2000.
    limit: Option<usize>,
}

impl FileTool for ReadFile {
    type Arguments = Arguments;

    fn run(call: &Call, Arguments { path: given, offset, limit }: Arguments) -> Result<ToolOutput, String> {
        let failed = |error| format!("Cannot read {given}: {error}");
        let path = call.folder.resolve(&given)?;
        let file = call.folder.open_file(&path).map_err(failed)?;
        let start = read_start(&file).map_err(failed)?;

        let bytes = call.interruptible(start.as_slice().chain(&file));
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES);
        let text = page(BufReader::new(decoded), offset.unwrap_or(0), limit).map_err(failed)?;
        Ok(ToolOutput {
            text,
            seen: [(path.to_string_lossy().into(), fingerprint(&start))].into(),
            ..ToolOutput::default()
        })
    }
}

fn page(mut reader: impl BufRead, offset: usize, limit: usize) -> io::Result<String> {
    const BINARY: &str = "[This is a binary file, so it is not shown.]";
    if reader.fill_buf()?.contains(&0) {
        return Ok(BINARY.into());
    }
    let mut next = 0;
    while next < offset && reader.skip_until(b'\n')? > 0 {
        next += 1;
    }
    if reader.fill_buf()?.is_empty() {
        return Ok(match next {
            0 => EMPTY_FILE.into(),
            lines => format!("[Offset {offset} is past the end: the file has {lines} lines.]"),
        });
    }

    let (mut text, mut line) = (String::new(), Vec::new());
    loop {
        line.clear();
        if reader.by_ref().take(MAX_OUTPUT_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(text);
        }
        if line.contains(&0) {
            return Ok(BINARY.into());
        }
        let line = String::from_utf8_lossy(&line);
        if text.is_empty() && line.len() > MAX_OUTPUT_BYTES {
            let (start, next) = (&line[..line.floor_char_boundary(MAX_OUTPUT_BYTES)], next + 1);
            return Ok(format!("{start}\n[Truncated: this line is over 64 KiB. Any next line is at offset {next}.]"));
        }
        if next - offset == limit || text.len() + line.len() > MAX_OUTPUT_BYTES {
            return Ok(format!("{text}[Truncated: more lines follow. Continue with offset {next}.]"));
        }
        text.push_str(&line);
        next += 1;
    }
}
