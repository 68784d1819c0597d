//! The history and the completions of a conversation's input.

use crossterm::event::{KeyCode, KeyEvent};

use super::completion::{Candidate, Completer, last_word};
use super::editor::Editor;
use super::history::History;

pub struct ChatInput {
    pub(super) history: History,
    completer: Completer,
    pub(super) candidates: Vec<Candidate>,
    pub(super) selected: usize,
    /// The line below the input.
    pub(super) status: String,
}

impl ChatInput {
    pub fn new(history: History, completer: Completer) -> Self {
        Self { history, completer, candidates: Vec::new(), selected: 0, status: String::new() }
    }

    /// Takes the keys that choose a candidate or an earlier message. False for any other.
    pub(super) fn navigate(&mut self, key: KeyEvent, draft: &mut Editor) -> bool {
        let (count, up) = (self.candidates.len(), key.code == KeyCode::Up);
        let word = last_word(draft.halves().0);
        let chosen = self.candidates.get(self.selected).map(|candidate| candidate.text.as_str());
        match (key.code, chosen) {
            (KeyCode::Up | KeyCode::Down, Some(_)) => {
                self.selected = (self.selected + if up { count - 1 } else { 1 }) % count
            }
            (KeyCode::Up | KeyCode::Down, None) => {
                if !draft.move_vertically(up)
                    && let Some(text) = self.history.step(up, draft.text())
                {
                    draft.clear();
                    draft.insert(&text);
                }
            }
            (KeyCode::Enter, Some(chosen)) if chosen == word || !key.modifiers.is_empty() => return false,
            (KeyCode::Tab | KeyCode::Enter, Some(chosen)) => {
                draft.replace_before_cursor(word.len(), &format!("{chosen} "));
                self.candidates.clear();
            }
            (KeyCode::Esc, Some(_)) => self.candidates.clear(),
            _ => return false,
        }
        true
    }

    pub(super) fn suggest(&mut self, draft: &Editor) {
        self.history.stop_browsing();
        (self.candidates, self.selected) = (self.completer.candidates(draft.halves().0), 0);
    }
}
