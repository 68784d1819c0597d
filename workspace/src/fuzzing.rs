//! Gives any bytes to what reads files, patterns and programs' output, for the fuzzer.

use std::path::Path;

use serde_json::{Value, json};

use crate::command::Printed;
use crate::command::plain_text::PlainText;
use crate::tools::glob::Glob;
use crate::tools::{edit_file, text_format};
use crate::{git, mcp, patch, project, simple_words};

/// Compiling a longer pattern would take most of the fuzzer's time.
const MAX_GLOB_BYTES: usize = 24;

pub fn text(text: &str) {
    project::imports::find(text);
    git::worktree::diff_size(text);
    if let Some(words) = simple_words(text) {
        assert!(!words.is_empty());
    }
    if let Ok((Value::Object(mut arguments), schema)) = serde_json::from_str::<(Value, Value)>(text) {
        mcp::arguments::convert(&mut arguments, &schema);
    }
    if let Some(pattern) = text.strip_prefix("glob ").filter(|pattern| pattern.len() <= MAX_GLOB_BYTES) {
        _ = Glob::new(Path::new("/w"), pattern).map(|glob| glob.matches(Path::new("a/[id]/b.rs"), Path::new("a")));
    }
}

/// `input` is the old text, the new text and the file, with `|` between them. The file is a command's output too.
pub fn edit(input: &[u8]) {
    let [old, new, file] = Vec::from_iter(input.splitn(3, |byte| *byte == b'|'))[..] else { return };
    output(file, old.len() + 1);
    let [old, new, text] = [old, new, file].map(String::from_utf8_lossy);

    let lf = |text: &str| text.replace("\r\n", "\n");
    let edit = json!({"path": "a", "old_string": old, "new_string": new, "replace_all": input.len().is_multiple_of(2)});
    if let Ok((edited, _)) = edit_file::apply(&serde_json::from_value(edit).unwrap(), file) {
        // A lone carriage return can join a line end that the edit puts beside it.
        if str::from_utf8(file).is_ok() && [&old, &new, &text].iter().all(|text| !lf(text).contains('\r')) {
            assert_eq!(lf(str::from_utf8(&edited).unwrap()), lf(&text).replace(&lf(&old), &lf(&new)));
        }
        patch::describe("a", Some(file), &edited);
    }
    assert_eq!(text_format::in_format_of(&text, &text), text);
    let bare = |text: &str| text.replace(['\r', '\u{feff}'], "");
    assert_eq!(bare(&text_format::in_format_of(&text, &new)), bare(&new));
}

/// No escape gets through. Without any, it must not matter where a pipe cuts a command's output: with a malformed one, the
/// library takes more or less for a part of it.
fn output(bytes: &[u8], piece_bytes: usize) {
    let (mut decoder, mut printed) = (PlainText::default(), Printed::default());
    for piece in bytes.chunks(piece_bytes) {
        printed.push(&decoder.decode(piece, false));
    }
    printed.push(&decoder.decode(&[], true));
    let text = printed.take_unread();
    assert!(!text.contains('\x1b'));
    assert!(bytes.contains(&0x1b) || text == PlainText::default().decode(bytes, true));
}
