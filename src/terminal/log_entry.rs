//! An entry of the log: something that happened, as opposed to what is happening.

use crate::text;

/// A task can be a megabyte long, and the log needs only enough to tell it from the others.
const DETAIL_COLUMNS: usize = 400;
const OUTPUT_LINES: usize = 5;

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
    /// A call that failed, or a command that exited with an error.
    FailedStep,
    /// What a slash command has to say.
    Report,
    /// An address, which the terminal wraps itself so that it can be clicked.
    Link,
    /// A step that a terminal shows in the tree instead.
    Detail,
}

/// Its text holds no control sequence.
#[derive(Debug)]
pub struct LogEntry {
    pub kind: EntryKind,
    pub headline: String,
    pub detail: String,
    /// Shown below it, on a terminal only.
    pub attachment: Option<Attachment>,
}

#[derive(Debug)]
pub struct Attachment {
    pub lines: Vec<String>,
    pub is_patch: bool,
}

impl LogEntry {
    pub fn new(kind: EntryKind, headline: impl AsRef<str>, detail: &str) -> Self {
        let detail = match kind {
            EntryKind::Prompt => text::visible(detail),
            EntryKind::ParentText | EntryKind::UserMessage | EntryKind::Failure => text::clean(detail).trim().into(),
            EntryKind::Report => text::clean(detail).trim_end().into(),
            _ => text::clip(&text::one_line(detail), DETAIL_COLUMNS),
        };
        Self { kind, headline: text::one_line(headline.as_ref()), detail, attachment: None }
    }

    /// With the first lines of a unified diff, whose own header would repeat the headline.
    pub fn with_patch(self, patch: &str, max_lines: usize) -> Self {
        let mut hunks = patch.lines().skip_while(|line| !line.starts_with("@@"));
        let mut lines = Vec::from_iter(hunks.by_ref().take(max_lines).map(text::visible));
        if let more @ 1.. = hunks.count() {
            lines.push(format!("… {} more", text::count(more, "line")));
        }
        Self { attachment: Some(Attachment { lines, is_patch: true }), ..self }
    }

    /// With the last lines of what a call printed.
    pub fn with_output(self, output: &str) -> Self {
        Self { attachment: Some(Attachment { lines: text::last_lines(output, OUTPUT_LINES), is_patch: false }), ..self }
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
