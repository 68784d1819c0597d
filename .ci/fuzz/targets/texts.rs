//! One text, read as each kind that is not JSON: an agent file, a refusal, a command line, Markdown and so on.

#![no_main]
#![allow(dead_code)]

#[path = "../../../src/terminal/markdown.rs"]
mod markdown;
#[path = "../../../src/terminal/row.rs"]
mod row;
#[path = "../../../src/text.rs"]
mod text;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (input, width) = (String::from_utf8_lossy(input), input.len() % 61);
    actors::fuzzing::text(&input);
    let clean = text::clean(&input);
    assert!(!clean.contains(|each: char| each.is_control() && !matches!(each, '\n' | '\t')));
    text::wrap(&clean, width);
    text::clip_start(&text::clip(&clean, 2 * width), width);
    markdown::rows(&clean, width, width.is_multiple_of(2));
});
