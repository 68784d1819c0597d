//! The `read_file` tool.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::change::fingerprint;
use super::text_format::Encoding;
use super::{Call, FileTool, MAX_OUTPUT_BYTES, Tool, ToolEffect, arguments, summary};
use crate::folder::{MAX_FILE_BYTES, read_start};
use crate::images;

pub(super) struct ReadFile;

impl Tool for ReadFile {
    fn name(&self) -> &'static str {
        "read_file"
    }

    fn description(&self) -> &'static str {
        "Read a text file in the workspace. Returns its lines as they are, up to 64 KiB, and a note in \
         square brackets if more follow. A PNG, JPEG, GIF or WebP file is shown as an image."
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
const BINARY_FILE: &str = "[This is a binary file, or text that is not UTF-8, so it is not shown.]";
const UTF16_NOTE: &str = "[The file is UTF-16, not UTF-8, so write_file and edit_file cannot change it.]";
const UNKNOWN_ENCODING_NOTE: &str = "[The file is not UTF-8, so some characters above are wrong or show as \u{fffd}. \
                                     edit_file can change its ASCII parts, and write_file cannot replace it.]";
const DEFAULT_LINES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// Relative to the workspace.
    path: String,
    /// Lines to skip: 0 starts at the first.
    offset: Option<usize>,
    /// The most lines to return. Default 2000.
    limit: Option<usize>,
    /// Characters to skip in the first of those lines, to read on in a very long one.
    column: Option<usize>,
}

impl FileTool for ReadFile {
    type Arguments = Arguments;

    fn run(call: &Call, Arguments { path: given, offset, limit, column }: Arguments) -> Result<ToolOutput, String> {
        let failed = |error| format!("Cannot read {given}: {error}");
        let path = call.folder.resolve(&given)?;
        let file = call.folder.open_file(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => format!("Cannot read {given}: there is no such file. Find it with glob_search."),
            _ => failed(error),
        })?;
        let start = read_start(&file).map_err(failed)?;
        if images::is_image(&start) {
            let mut output =
                images::read(start.as_slice().chain(&file)).map_err(|cause| format!("Cannot show {given}: {cause}"))?;
            output.seen.insert(path.to_string_lossy().into(), fingerprint(&start));
            return Ok(output);
        }

        let bytes = call.interruptible(start.as_slice().chain(&file));
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES);
        let page =
            read_page(BufReader::new(decoded), offset.unwrap_or(0), column.unwrap_or(0), limit).map_err(failed)?;
        let mut text = match page {
            Page::Lines(text) => text,
            Page::Nothing(note) => return Ok(ToolOutput { text: note, ..ToolOutput::default() }),
        };
        let note = match Encoding::of(&start) {
            Encoding::Utf16 => Some(UTF16_NOTE),
            // The start of a larger file may end within a character.
            Encoding::Unknown if start.len() <= MAX_FILE_BYTES || text.contains('\u{fffd}') => {
                Some(UNKNOWN_ENCODING_NOTE)
            }
            _ => None,
        };
        if let Some(note) = note {
            text.extend([if text.ends_with('\n') { "" } else { "\n" }, note]);
        }
        let seen = [(path.to_string_lossy().into(), fingerprint(&start))].into();
        Ok(ToolOutput { text, seen, ..ToolOutput::default() })
    }
}

enum Page {
    /// With a note on how to read on, if more follows.
    Lines(String),
    /// Why nothing of the file is shown. It then does not count as read.
    Nothing(String),
}

fn read_page(mut reader: impl BufRead, offset: usize, column: usize, limit: usize) -> io::Result<Page> {
    if reader.fill_buf()?.contains(&0) {
        return Ok(Page::Nothing(BINARY_FILE.into()));
    }
    let mut next = 0;
    while next < offset && reader.skip_until(b'\n')? > 0 {
        next += 1;
    }
    if reader.fill_buf()?.is_empty() {
        return Ok(match next {
            0 => Page::Lines(EMPTY_FILE.into()),
            lines => Page::Nothing(format!("[Offset {offset} is past the end: the file has {lines} lines.]")),
        });
    }
    let skipped = skip_characters(&mut reader, column)?;
    if skipped < column || reader.fill_buf()?.is_empty() {
        let note = format!("[Column {column} is past the end: the line at offset {offset} has {skipped} characters.]");
        return Ok(Page::Nothing(note));
    }

    let (mut text, mut line) = (String::new(), Vec::new());
    loop {
        line.clear();
        if reader.by_ref().take(MAX_OUTPUT_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(Page::Lines(text));
        }
        if line.contains(&0) {
            return Ok(Page::Nothing(BINARY_FILE.into()));
        }
        let decoded = String::from_utf8_lossy(&line);
        if text.is_empty() && decoded.len() > MAX_OUTPUT_BYTES {
            return Ok(Page::Lines(start_of_long_line(&line, offset, column)));
        }
        if next - offset == limit || text.len() + decoded.len() > MAX_OUTPUT_BYTES {
            return Ok(Page::Lines(format!("{text}[Truncated: more lines follow. Continue with offset {next}.]")));
        }
        text.push_str(&decoded);
        next += 1;
    }
}

/// Stops at the line's end, and returns how many it skipped.
fn skip_characters(reader: &mut impl BufRead, count: usize) -> io::Result<usize> {
    let mut skipped = 0;
    while let buffer @ [_, ..] = reader.fill_buf()?
        && count > 0
    {
        let stop = buffer.iter().position(|byte| {
            let stops = *byte == b'\n' || (skipped == count && starts_character(*byte));
            skipped += usize::from(!stops && starts_character(*byte));
            stops
        });
        let length = stop.unwrap_or(buffer.len());
        reader.consume(length);
        if stop.is_some() {
            break;
        }
    }
    Ok(skipped)
}

fn start_of_long_line(line: &[u8], offset: usize, column: usize) -> String {
    // A byte that is not UTF-8 is shown as three.
    let is_utf8 = str::from_utf8(line).err().is_none_or(|error| error.error_len().is_none());
    let room = if is_utf8 { MAX_OUTPUT_BYTES } else { MAX_OUTPUT_BYTES / 3 }.min(line.len() - 1);
    let shown = &line[..(1..=room).rfind(|end| starts_character(line[*end])).unwrap_or(room)];
    let next_column = column + shown.iter().filter(|byte| starts_character(**byte)).count().max(1);
    format!(
        "{}\n[Truncated: this line goes on. Continue with offset {offset} and column {next_column}. Any next line is at \
         offset {}.]",
        String::from_utf8_lossy(shown),
        offset + 1
    )
}

fn starts_character(byte: u8) -> bool {
    !matches!(byte, 0x80..0xc0)
}
