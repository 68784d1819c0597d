//! The live view: the log scrolls by, and the tree and an input line stay below it.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crossterm::event::{Event, EventStream, KeyCode, KeyEvent, KeyModifiers};
use futures::StreamExt;
use rustix::process::{Signal, getpgrp, getpid, kill_process};
use tokio::sync::mpsc;
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::chat_input::ChatInput;
use super::console::Input;
use super::editor::Editor;
use super::log_entry::{EntryKind, LogEntry};
use super::prompts::Prompts;
use super::screen::{self, Screen};
use super::tree::Tree;
use super::view::{FRAME, Footer, View};
use super::{log, row};

/// A prompt is shown only after this pause in typing, so that it cannot catch keys meant for something else.
const QUIET: Duration = Duration::from_millis(700);
const KEYS_AHEAD: usize = 1024;

pub struct Terminal {
    screen: Screen,
    keys: mpsc::Receiver<Event>,
    frames: Interval,
    /// Absent while the tree is at rest, when nothing moves.
    busy_since: Option<Instant>,
    last_key: Instant,
    /// The message for the parent, which is kept aside while a prompt is answered.
    draft: Editor,
    answer: Editor,
    asking: bool,
    /// The user has turned from the prompt that is shown to the draft.
    aside: bool,
    /// What is yet to be written above the tree.
    entries: Vec<LogEntry>,
    last_kind: Option<EntryKind>,
    due: bool,
    /// Absent for a single run.
    chat: Option<ChatInput>,
}

/// Whether the user is at a terminal that this process may take over.
pub fn is_available() -> bool {
    let background = rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|foreground| foreground != getpgrp());
    let dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    io::stdin().is_terminal() && io::stderr().is_terminal() && !background && !dumb
}

impl Terminal {
    pub fn open(max_message_bytes: usize, chat: Option<ChatInput>) -> io::Result<Self> {
        let screen = Screen::open()?;
        let (sender, keys) = mpsc::channel(KEYS_AHEAD);
        tokio::spawn(read_keys(sender, chat.is_none()));
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self {
            screen,
            keys,
            frames,
            busy_since: None,
            last_key: Instant::now(),
            draft: Editor::new(max_message_bytes),
            answer: Editor::new(max_message_bytes),
            asking: false,
            aside: false,
            entries: Vec::new(),
            last_kind: None,
            due: true,
            chat,
        })
    }

    pub fn log(&mut self, entry: LogEntry) {
        if entry.kind != EntryKind::Detail {
            self.entries.push(entry);
        }
    }

    pub async fn input(&mut self) -> Input {
        let event = tokio::select! {
            biased;
            Some(event) = self.keys.recv() => Some(event),
            _ = self.frames.tick(), if self.busy_since.is_some() => None,
            else => return Input::End,
        };
        // Keys that came together are drawn together.
        self.due = self.keys.is_empty();
        match event {
            Some(Event::Key(key)) if is_control(&key, 'z') => self.screen.suspend(),
            Some(Event::Key(key)) => return self.press(key),
            Some(Event::Paste(pasted)) => {
                self.last_key = Instant::now();
                self.editor().insert(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
                if let Some(chat) = &mut self.chat {
                    chat.candidates.clear();
                }
            }
            _ => {}
        }
        Input::Nothing
    }

    fn press(&mut self, key: KeyEvent) -> Input {
        if let Some(chat) = self.chat.as_mut().filter(|_| !self.asking)
            && chat.navigate(key, &mut self.draft)
        {
            return Input::Nothing;
        }
        if key.code == KeyCode::Tab {
            self.aside = self.asking;
            return Input::Nothing;
        }
        self.last_key = Instant::now();
        let is_empty = self.editor().is_empty();
        let line = match key.code {
            KeyCode::Esc => return Input::Escape,
            _ if is_control(&key, 'd') && is_empty => return Input::End,
            _ if is_control(&key, 'c') && is_empty => return Input::Interrupt,
            _ if is_control(&key, 'c') => {
                self.editor().clear();
                None
            }
            _ => self.editor().press(key),
        };
        if self.asking {
            return line.map_or(Input::Nothing, Input::Answer);
        }
        if let Some(chat) = &mut self.chat {
            chat.suggest(&self.draft);
            if let Some(line) = &line {
                chat.history.add(line);
            }
        }
        self.aside &= line.is_none();
        line.map_or(Input::Nothing, Input::Message)
    }

    fn editor(&mut self) -> &mut Editor {
        if self.asking { &mut self.answer } else { &mut self.draft }
    }

    pub fn set_status(&mut self, status: String) {
        if let Some(chat) = self.chat.as_mut().filter(|chat| chat.status != status) {
            (chat.status, self.due) = (status, true);
        }
    }

    pub fn give_back(&mut self, line: &str) {
        self.editor().insert(line);
    }

    /// The user may be about to answer, so the next prompt waits as it does after a key.
    pub fn withdraw(&mut self) {
        self.answer.clear();
        self.last_key = Instant::now();
    }

    pub fn present(&mut self, tree: &Tree, prompts: &mut Prompts) {
        if self.last_key.elapsed() >= QUIET && self.keys.is_empty() {
            self.entries.extend(prompts.show(|session| tree.name(session)));
        }
        let hint = prompts.hint();
        self.aside &= hint.is_some();
        let hint = hint.filter(|_| !self.aside);
        self.asking = hint.is_some();
        if tree.is_busy() != self.busy_since.is_some() {
            (self.busy_since, self.due) = (tree.is_busy().then(Instant::now), true);
        }
        if !std::mem::take(&mut self.due) && self.entries.is_empty() {
            return;
        }
        let (width, height) = screen::size();
        let log = self.take_log(width);
        let editor = if self.asking { &self.answer } else { &self.draft };
        let (elapsed, now) = (self.busy_since.map(|since| since.elapsed()).unwrap_or_default(), chrono::Utc::now());
        let footer = self.chat.as_ref().map(|ChatInput { candidates, selected, status, .. }| Footer {
            candidates,
            selected: *selected,
            status,
        });
        let view = View { tree, prompts, hint, editor, footer, width, height, elapsed, now };
        self.screen.draw(&log, &view.rows());
    }

    fn take_log(&mut self, width: usize) -> Vec<row::Row> {
        let entries = std::mem::take(&mut self.entries);
        entries
            .iter()
            .flat_map(|entry| log::rows(entry, self.last_kind.replace(entry.kind), width, self.screen.colour))
            .collect()
    }

    pub fn erase(&mut self) {
        self.screen.draw(&[], &[]);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if !self.draft.is_empty() {
            let unsent = self.draft.clear();
            self.log(LogEntry::new(EntryKind::Warning, "Not sent", &unsent));
        }
        let mut log = self.take_log(screen::size().0);
        log.extend(self.last_kind.map(|_| row::Row::default()));
        self.screen.draw(&log, &[]);
    }
}

/// Runs on its own, so that Ctrl-C works even while the run's output is blocked.
async fn read_keys(keys: mpsc::Sender<Event>, ctrl_c_signals: bool) {
    let mut events = EventStream::new().take_until(Box::pin(keys.closed()));
    while let Some(Ok(event)) = events.next().await {
        match event {
            Event::Key(key) if ctrl_c_signals && is_control(&key, 'c') => drop(kill_process(getpid(), Signal::INT)),
            event => drop(keys.send(event).await),
        }
    }
}

fn is_control(key: &KeyEvent, letter: char) -> bool {
    key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char(letter)
}
