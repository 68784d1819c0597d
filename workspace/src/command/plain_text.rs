//! Turns a command's output, in whatever pieces it comes, into text without terminal escapes.

use anstream::adapter::StripBytes;
use encoding_rs::{Decoder, UTF_8};

const ESCAPE: char = '\x1b';

pub(crate) struct PlainText {
    decoder: Decoder,
    /// Present from an escape to the end of its line, so that one that is never closed swallows no more than that.
    /// The library's stripper for `str` forgets an escape that is split between two pieces.
    stripper: Option<StripBytes>,
}

impl Default for PlainText {
    fn default() -> Self {
        Self { decoder: UTF_8.new_decoder_without_bom_handling(), stripper: None }
    }
}

impl PlainText {
    pub fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut text, is_last);
        if self.stripper.is_none() && !text.contains(ESCAPE) {
            return text;
        }
        let mut plain = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            let (line, end) = line.split_at(line.trim_end_matches('\n').len());
            let escape = if self.stripper.is_some() { Some(0) } else { line.find(ESCAPE) };
            let (before, rest) = line.split_at(escape.unwrap_or(line.len()));
            plain.push_str(before);
            if escape.is_some() {
                let stripped = self.stripper.get_or_insert_default().strip_next(rest.as_bytes());
                plain.extend(stripped.map(String::from_utf8_lossy));
            }
            plain.push_str(end);
            self.stripper.take_if(|_| !end.is_empty());
        }
        plain
    }
}

#[cfg(test)]
mod tests {
    use super::PlainText;

    #[test]
    fn escapes_go_and_characters_stay_wherever_the_output_is_split() {
        for (printed, expected) in [
            ("\x1b[1;31m失败\x1b[0m\t3\r\n", "失败\t3\r\n"),
            ("\x1b]8;;http://localhost\x1b\\link\x1b]8;;\x1b\\ \x1b[2K\x1b[?25lnext", "link next"),
            ("\x08a\x1b[0mb", "\x08ab"),
            ("a\x1b]never closed\nb\n", "a\nb\n"),
        ] {
            for split in 0..=printed.len() {
                let ((first, second), mut text) = (printed.as_bytes().split_at(split), PlainText::default());
                assert_eq!(text.decode(first, false) + &text.decode(second, true), expected, "split at {split}");
            }
        }
    }
}
