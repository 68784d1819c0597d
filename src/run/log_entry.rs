//! An entry of the log: something that happened, as opposed to what is happening.

use crate::text;

/// A task can be a megabyte long, and the log needs only enough to tell it from the others.
const DETAIL_COLUMNS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    /// The parent's text.
    ParentText,
    /// The user's message.
    UserMessage,
    /// A prompt, with all that the user must see to answer it.
    Prompt,
    Started,
    Corrected,
    Success,
    Failure,
    Stopped,
    Warning,
    Step,
    /// A step that a terminal shows in the tree instead.
    Detail,
}

/// Its text holds no control sequence.
#[derive(Debug)]
pub struct LogEntry {
    pub kind: EntryKind,
    pub headline: String,
    pub detail: String,
}

impl LogEntry {
    pub fn new(kind: EntryKind, headline: impl AsRef<str>, detail: &str) -> Self {
        let detail = match kind {
            EntryKind::Prompt => text::visible(detail),
            EntryKind::ParentText | EntryKind::UserMessage | EntryKind::Failure => text::clean(detail).trim().into(),
            _ => text::clip(&text::one_line(detail), DETAIL_COLUMNS),
        };
        Self { kind, headline: text::one_line(headline.as_ref()), detail }
    }

    /// The entry where there is no terminal. Its later lines are indented, so that none can pass for an entry.
    pub fn plain(&self) -> String {
        let headline = match self.kind {
            EntryKind::ParentText => "parent",
            EntryKind::UserMessage => "you",
            _ => &self.headline,
        };
        let separator = if headline.is_empty() || self.detail.is_empty() { "" } else { ": " };
        format!("{headline}{separator}{}", self.detail.replace('\n', "\n    "))
    }
}
