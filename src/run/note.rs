//! An entry of the log: something that happened, as opposed to what is happening.

use super::text;

/// A task can be a megabyte long, and the log needs only enough to tell it from the others.
const DETAIL_COLUMNS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The parent's text.
    Reply,
    /// The user's message.
    Message,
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
pub struct Note {
    pub kind: Kind,
    pub headline: String,
    pub detail: String,
}

impl Note {
    pub fn new(kind: Kind, headline: impl AsRef<str>, detail: &str) -> Self {
        let detail = match kind {
            Kind::Prompt => text::visible(detail),
            Kind::Reply | Kind::Message | Kind::Failure => text::clean(detail).trim().into(),
            _ => text::clip(&text::one_line(detail), DETAIL_COLUMNS),
        };
        Self { kind, headline: text::one_line(headline.as_ref()), detail }
    }

    /// The note where there is no terminal. Its later lines are indented, so that none can pass for a note.
    pub fn plain(&self) -> String {
        let headline = match self.kind {
            Kind::Reply => "parent",
            Kind::Message => "you",
            _ => &self.headline,
        };
        let separator = if headline.is_empty() || self.detail.is_empty() { "" } else { ": " };
        format!("{headline}{separator}{}", self.detail.replace('\n', "\n    "))
    }
}
