//! What is kept of a command's output, whatever its length: the head of what is unread, and the latest text.

const END_BYTES: usize = 16 << 10;
/// How far back a text can be searched for.
const LATEST_BYTES: usize = 512 << 10;

/// Positions count bytes from the start of the output.
#[derive(Default)]
pub(crate) struct Printed {
    /// Starts at `unread_from`.
    head: String,
    /// Ends at `end`.
    latest: String,
    unread_from: u64,
    end: u64,
}

impl Printed {
    pub fn push(&mut self, text: &str) {
        if self.unread_from + self.head.len() as u64 == self.end {
            self.head.push_str(&text[..text.floor_char_boundary(END_BYTES - self.head.len())]);
        }
        self.latest.push_str(text);
        self.end += text.len() as u64;
        if self.latest.len() > 2 * LATEST_BYTES {
            self.latest.drain(..self.latest.floor_char_boundary(self.latest.len() - LATEST_BYTES));
        }
    }

    pub fn unread_from(&self) -> u64 {
        self.unread_from
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// Whether the unread output has `text` in a place that ends after `position`.
    pub fn has_unread(&self, text: &str, position: u64) -> bool {
        let from = position.saturating_sub(text.len() as u64).max(self.unread_from);
        (from == self.unread_from && self.head.contains(text)) || self.last(self.end - from).contains(text)
    }

    /// What follows `position`. Of more than `max_bytes`, the end and a note.
    pub fn since(&self, position: u64, max_bytes: usize) -> String {
        let wanted = self.end - position;
        let tail = self.last(wanted.min(max_bytes as u64));
        match wanted - tail.len() as u64 {
            0 => tail.into(),
            omitted => format!("\n[Truncated: {omitted} bytes are left out here.]\n{tail}"),
        }
    }

    /// The head and the tail of what was printed since the last time.
    pub fn take_unread(&mut self) -> String {
        let head = std::mem::take(&mut self.head);
        let after_head = std::mem::replace(&mut self.unread_from, self.end) + head.len() as u64;
        head + &self.since(after_head, END_BYTES)
    }

    fn last(&self, bytes: u64) -> &str {
        let start = (self.latest.len() as u64).saturating_sub(bytes);
        &self.latest[self.latest.ceil_char_boundary(start as usize)..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_read_once_or_counted_as_left_out() {
        let mut printed = Printed::default();
        printed.push("first");
        assert_eq!([printed.take_unread(), printed.take_unread()], ["first", ""]);
        for _ in 0..1_000 {
            printed.push(&"字".repeat(1_000));
        }
        let kept = "字".repeat(END_BYTES / 3);
        let omitted = 3_000_000 - 2 * kept.len();
        assert_eq!(printed.take_unread(), format!("{kept}\n[Truncated: {omitted} bytes are left out here.]\n{kept}"));
    }

    #[test]
    fn a_text_is_found_across_pieces_and_in_the_part_that_is_left_out_until_it_has_been_read() {
        let (mut printed, noise) = (Printed::default(), "x".repeat(100_000));
        printed.push(&format!("{noise}REA"));
        let searched = printed.end();
        assert!(!printed.has_unread("READY", 0));
        printed.push(&format!("DY{noise}"));
        assert!(printed.has_unread("READY", searched) && !printed.take_unread().contains("READY"));
        assert!(!printed.has_unread("READY", 0));
    }
}
