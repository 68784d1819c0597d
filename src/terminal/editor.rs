//! The text that the user types, which can have several lines.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};

use crate::text;

pub struct Editor {
    input: Input,
    max_bytes: usize,
}

impl Editor {
    pub fn new(max_bytes: usize) -> Self {
        Self { input: Input::default(), max_bytes }
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    /// The text before the cursor, and from it on.
    pub fn halves(&self) -> (&str, &str) {
        let cursor = self.text().char_indices().nth(self.input.cursor());
        self.text().split_at(cursor.map_or(self.text().len(), |(offset, _)| offset))
    }

    /// Returns what it held.
    pub fn clear(&mut self) -> String {
        self.input.value_and_reset()
    }

    /// The text may pass the limit once, so that sending it is refused with the reason, and no cut text is sent.
    pub fn insert(&mut self, typed: &str) {
        if self.text().len() <= self.max_bytes {
            self.replace_before_cursor(0, &text::clean(typed));
        }
    }

    pub fn replace_before_cursor(&mut self, bytes: usize, with: &str) {
        let (before, after) = self.halves();
        let before = format!("{}{with}", &before[..before.len() - bytes]);
        self.input = Input::new(format!("{before}{after}")).with_cursor(before.chars().count());
    }

    /// Moves the cursor to the line above or below. False if there is none.
    pub fn move_vertically(&mut self, up: bool) -> bool {
        let (before, after) = self.halves();
        let (mut earlier, mut later) = (before.rsplit('\n').map(chars), after.split('\n').map(chars));
        let (column, rest, cursor) = (earlier.next().unwrap_or(0), later.next().unwrap_or(0), self.input.cursor());
        let target = match up {
            true => earlier.next().map(|length| cursor - column - 1 - length + column.min(length)),
            false => later.next().map(|length| cursor + rest + 1 + column.min(length)),
        };
        target.map(|target| self.input.handle(InputRequest::SetCursor(target))).is_some()
    }

    /// Returns the text that Enter completes.
    pub fn press(&mut self, mut key: KeyEvent) -> Option<String> {
        match (key.code, key.modifiers) {
            (KeyCode::Enter, KeyModifiers::NONE) if self.halves().0.ends_with('\\') => {
                self.replace_before_cursor(1, "\n")
            }
            (KeyCode::Enter, KeyModifiers::NONE) => return Some(self.clear()).filter(|text| !text.trim().is_empty()),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => self.insert("\n"),
            (KeyCode::Char('d'), KeyModifiers::CONTROL) => _ = self.input.handle(InputRequest::DeleteNextChar),
            (KeyCode::Char(typed), KeyModifiers::NONE | KeyModifiers::SHIFT) => {
                self.insert(typed.encode_utf8(&mut [0; 4]))
            }
            (_, modifiers) => {
                // Terminals report the Meta key as Alt.
                if modifiers == KeyModifiers::ALT {
                    key.modifiers = KeyModifiers::META;
                }
                self.input.handle(to_input_request(&Event::Key(key))?);
            }
        }
        None
    }
}

fn chars(line: &str) -> usize {
    line.chars().count()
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
            ("one\\", vec![KeyCode::Enter.into(), KeyCode::Char('2').into()], Some("one\n2")),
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

    #[test]
    fn the_cursor_moves_between_lines_and_keeps_its_column_where_it_can() {
        let mut editor = Editor::new(100);
        editor.insert("第一行字\nab\nxyz");
        let moves = [true, true, true, false].map(|up| (editor.move_vertically(up), editor.halves().0.to_owned()));
        let expected = [(true, "第一行字\nab"), (true, "第一"), (false, "第一"), (true, "第一行字\nab")];
        assert_eq!(moves, expected.map(|(moved, before)| (moved, before.to_owned())));
    }
}
