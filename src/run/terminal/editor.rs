//! The line that the user types, with the shell's usual editing keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use crate::text;

pub struct Editor {
    text: String,
    /// A byte offset, between two graphemes.
    cursor: usize,
    max_bytes: usize,
}

impl Editor {
    pub fn new(max_bytes: usize) -> Self {
        Self { text: String::new(), cursor: 0, max_bytes }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The text before the cursor, and from it on.
    pub fn halves(&self) -> (&str, &str) {
        self.text.split_at(self.cursor)
    }

    /// Returns what it held.
    pub fn clear(&mut self) -> String {
        self.cursor = 0;
        std::mem::take(&mut self.text)
    }

    /// The line may pass the limit once, so that sending it is refused with the reason, and no cut text is sent.
    pub fn insert(&mut self, typed: &str) {
        if self.text.len() <= self.max_bytes {
            let typed = text::clean(typed);
            self.text.insert_str(self.cursor, &typed);
            self.cursor += typed.len();
        }
    }

    /// Returns the line that Enter completes.
    pub fn press(&mut self, key: KeyEvent) -> Option<String> {
        let (before, after) = self.halves();
        let previous = self.cursor - before.graphemes(true).next_back().map_or(0, str::len);
        let next = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        let word = || before.trim_end().trim_end_matches(|character: char| !character.is_whitespace()).len();
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match (key.code, control) {
            (KeyCode::Enter, _) => return Some(self.clear()).filter(|line| !line.trim().is_empty()),
            (KeyCode::Left, false) | (KeyCode::Char('b'), true) => self.cursor = previous,
            (KeyCode::Right, _) | (KeyCode::Char('f'), true) => self.cursor = next,
            (KeyCode::Left, true) => self.cursor = word(),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => self.cursor = 0,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.cursor = self.text.len(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => self.delete(previous, self.cursor),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => self.delete(self.cursor, next),
            (KeyCode::Char('w'), true) => self.delete(word(), self.cursor),
            (KeyCode::Char('u'), true) => self.delete(0, self.cursor),
            (KeyCode::Char('k'), true) => self.delete(self.cursor, self.text.len()),
            (KeyCode::Char(character), false) if !key.modifiers.contains(KeyModifiers::ALT) => {
                self.insert(character.encode_utf8(&mut [0; 4]));
            }
            _ => {}
        }
        None
    }

    fn delete(&mut self, from: usize, to: usize) {
        self.text.replace_range(from..to, "");
        self.cursor = from;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_whole_graphemes_and_words() {
        let control = |letter| KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL);
        for (typed, keys, expected) in [
            ("纠e\u{301}", vec![KeyCode::Backspace.into()], Some("纠")),
            ("纠偏", vec![KeyCode::Left.into(), KeyCode::Char('x').into()], Some("纠x偏")),
            ("look there ", vec![control('w')], Some("look ")),
            ("ab", vec![control('a'), KeyCode::Backspace.into(), KeyCode::Delete.into()], Some("b")),
            ("all", vec![control('u')], None),
        ] {
            let mut editor = Editor::new(100);
            editor.insert(typed);
            for key in keys {
                assert_eq!(editor.press(key), None);
            }
            assert_eq!(editor.press(KeyCode::Enter.into()).as_deref(), expected);
        }
    }
}
