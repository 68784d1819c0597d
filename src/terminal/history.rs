//! What the user has sent before, in this conversation and in earlier ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAX_ENTRIES: usize = 500;
/// A longer message is a paste, which nobody looks for here.
const MAX_ENTRY_BYTES: usize = 8 << 10;

/// Its file has one JSON string a line. A file that cannot be read or written costs only the history.
pub struct History {
    path: PathBuf,
    entries: Vec<String>,
    /// The entry that is shown, and the draft that it has displaced.
    shown: Option<(usize, String)>,
}

impl History {
    pub fn open(data_dir: &Path) -> Self {
        let path = data_dir.join("history.jsonl");
        let saved = fs::read_to_string(&path).unwrap_or_default();
        let mut entries = Vec::from_iter(saved.lines().filter_map(|line| serde_json::from_str(line).ok()));
        if entries.len() > 2 * MAX_ENTRIES {
            entries.drain(..entries.len() - MAX_ENTRIES);
            _ = fs::remove_file(&path).and_then(|()| append(&path, &entries));
        }
        Self { path, entries, shown: None }
    }

    pub fn add(&mut self, text: &str) {
        self.shown = None;
        if text.len() <= MAX_ENTRY_BYTES && self.entries.last().is_none_or(|last| last != text) {
            self.entries.push(text.into());
            _ = append(&self.path, &[text.into()]);
        }
    }

    pub fn stop_browsing(&mut self) {
        self.shown = None;
    }

    /// The text to show in place of `current`.
    pub fn step(&mut self, back: bool, current: &str) -> Option<String> {
        let place = self.shown.as_ref().map_or(self.entries.len(), |(place, _)| *place);
        let place = if back { place.checked_sub(1)? } else { place + 1 };
        let Some(entry) = self.entries.get(place) else { return self.shown.take().map(|(_, draft)| draft) };
        self.shown = Some((place, self.shown.take().map_or_else(|| current.into(), |(_, draft)| draft)));
        Some(entry.clone())
    }
}

fn append(path: &Path, entries: &[String]) -> io::Result<()> {
    let lines: String = entries.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect();
    File::options().create(true).append(true).mode(0o600).open(path)?.write_all(lines.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_conversation_steps_through_what_was_sent_and_back_to_its_draft() {
        let folder = tempfile::tempdir().unwrap();
        let mut first = History::open(folder.path());
        for text in ["one", "two\nlines", "two\nlines"] {
            first.add(text);
        }
        let mut second = History::open(folder.path());
        let shown = [true, true, true, false, false, false].map(|back| second.step(back, "draft"));
        let expected = [Some("two\nlines"), Some("one"), None, Some("two\nlines"), Some("draft"), None];
        assert_eq!(shown, expected.map(|text| text.map(String::from)));
    }
}
