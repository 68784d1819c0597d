//! `midcourse run` on a terminal.

use std::fs::File;
use std::io::{Read, Write};

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::json;
use tokio::process::Child;
use tokio::sync::mpsc;

use crate::rig::{Rig, within};
use crate::run::{command, end, signal, spawn_and_wait};

/// The user's end of a pseudo-terminal.
struct Terminal {
    keyboard: File,
    output: mpsc::UnboundedReceiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn run(rig: &Rig, arguments: &[&str]) -> (Self, Child) {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let device = rustix::fs::open(ptsname(&keyboard, []).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
        let mut command = command(rig, arguments);
        let process = command.env("NO_COLOR", "1").stdin(device.try_clone().unwrap()).stderr(device).spawn().unwrap();

        let (sender, output) = mpsc::unbounded_channel();
        let (mut display, mut buffer) = (keyboard.try_clone().unwrap(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = display.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        (Self { keyboard, output, unread: Vec::new() }, process)
    }

    fn type_in(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Reads up to the end of the text.
    async fn expect(&mut self, text: &str) {
        loop {
            if let Some(place) = self.unread.windows(text.len()).position(|window| window == text.as_bytes()) {
                return drop(self.unread.drain(..place + text.len()));
            }
            let more = within(text, self.output.recv()).await;
            self.unread.extend(more.unwrap_or_else(|| panic!("no {text:?} in {}", self.unread.escape_ascii())));
        }
    }
}

#[tokio::test]
async fn text_typed_before_an_approval_is_no_answer_to_it() {
    let rig = Rig::new().await;
    let (mut terminal, run) = Terminal::run(&rig, &["--permission", "read-only", "[[parent]] go"]);
    spawn_and_wait(&rig).await;
    terminal.type_in("y");
    terminal.expect("› y").await;
    rig.model.next("child").await.call("write_file", json!({"path": "a.txt", "content": "first"})).await;
    terminal.expect("coder #2 asks to use write_file").await;
    terminal.expect("+ first").await;
    terminal.type_in("\rno, say second\r");

    let turn = rig.model.next("child").await;
    assert!(turn.result().to_string().contains("say second"), "{}", turn.result());
    turn.call("write_file", json!({"path": "a.txt", "content": "second"})).await;
    terminal.expect("+ second").await;
    terminal.type_in("\tou there?\r");
    let turn = rig.model.next("parent").await;
    assert!(turn.text().ends_with("you there?"));
    turn.call("wait_subagents", json!({})).await;

    terminal.type_in("r\r");
    rig.model.next("child").await.call("write_file", json!({"path": "a.txt", "content": "third"})).await;
    let child = rig.model.next("child").await;
    assert_eq!(std::fs::read_to_string(rig.folder().join("project/a.txt")).unwrap(), "third");
    child.finish("Written.").await;
    rig.model.next("parent").await.finish("Done.").await;
    assert_eq!(end(run).await.1, "Done.\n");
}

#[tokio::test]
async fn the_terminal_is_restored_after_ctrl_c_and_after_a_signal() {
    for (sent, expected) in [(None, 130), (Some(Signal::TERM), 143), (Some(Signal::HUP), 129)] {
        let rig = Rig::new().await;
        let (mut terminal, run) = Terminal::run(&rig, &["[[parent]] go"]);
        let mut turn = rig.model.next("parent").await;
        turn.say("Streaming").await;
        terminal.expect("Streaming").await;
        let echoes =
            |terminal: &Terminal| tcgetattr(&terminal.keyboard).unwrap().local_modes.contains(LocalModes::ECHO);
        assert!(!echoes(&terminal));
        match sent {
            Some(sent) => signal(&run, sent),
            None => terminal.type_in("\x03"),
        }
        assert_eq!(end(run).await.0, Some(expected));
        let show_cursor = "\x1b[?25h";
        terminal.expect(show_cursor).await;
        assert!(echoes(&terminal));
    }
}
