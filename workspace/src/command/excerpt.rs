//! Keeps the head and the tail of an output of any length.

use std::collections::VecDeque;

const END_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Excerpt {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(END_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(END_BYTES);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    pub fn into_text(mut self) -> String {
        if self.omitted > 0 {
            self.head.extend(format!("\n[Truncated: {} bytes are left out here.]\n", self.omitted).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
