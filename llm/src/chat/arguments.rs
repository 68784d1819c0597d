//! Joins the fragments of one call's arguments, which some servers repeat.

use serde::de::IgnoredAny;
use serde_json::Value;

/// A fragment that begins with all the text before it is either a repeat, or a nested object with the same first key.
/// Only the end can tell, so both readings are kept and nothing more is shown until then.
#[derive(Default)]
pub(super) struct Arguments {
    joined: String,
    /// Where the latest such fragment begins.
    restart: usize,
    nesting: Nesting,
}

impl Arguments {
    /// Adds a fragment, and says whether it certainly extends the text so far.
    pub fn push(&mut self, fragment: &str) -> bool {
        let is_placeholder = fragment == "{}" && (self.is_empty() || self.is_closed());
        if is_placeholder || self.is_repeated_by(fragment) {
            return false;
        }
        if !self.is_empty() && fragment.starts_with(self.latest()) && !self.latest().trim().is_empty() {
            self.restart = self.joined.len();
            self.nesting = Nesting::default();
        }
        self.joined.push_str(fragment);
        for byte in fragment.bytes() {
            self.nesting.step(byte);
        }
        self.restart == 0
    }

    pub fn is_empty(&self) -> bool {
        self.joined.is_empty()
    }

    /// Whether the object has had its closing brace.
    pub fn is_closed(&self) -> bool {
        self.nesting.closed
    }

    /// Whether `fragment` is the whole object once more, perhaps spaced otherwise.
    pub fn is_repeated_by(&self, fragment: &str) -> bool {
        let parse = |json| serde_json::from_str::<Value>(json).ok();
        // The lengths are compared so that the work is bounded by the fragment's size.
        self.is_closed()
            && self.latest().len() <= fragment.len() * 4
            && parse(fragment).is_some_and(|again| Some(again) == parse(self.latest()))
    }

    pub fn text(&self) -> &str {
        let is_nested = self.restart > 0 && serde_json::from_str::<IgnoredAny>(&self.joined).is_ok();
        if is_nested { &self.joined } else { self.latest() }
    }

    /// The part that both readings begin with.
    pub fn certain(&self) -> &str {
        if self.restart == 0 { &self.joined } else { "" }
    }

    fn latest(&self) -> &str {
        &self.joined[self.restart..]
    }
}

/// Follows braces as they arrive, since parsing at each fragment would take quadratic time.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
    closed: bool,
}

impl Nesting {
    fn step(&mut self, byte: u8) {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' => self.depth += 1,
            b'}' => {
                self.depth = self.depth.saturating_sub(1);
                self.closed |= self.depth == 0;
            }
            _ => {}
        }
    }
}
