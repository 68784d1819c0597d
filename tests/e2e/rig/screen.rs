//! A command in a pseudo-terminal, and what a terminal would show of it.

use std::io::{Read, Write};

use portable_pty::{CommandBuilder, MasterPty, PtySize, native_pty_system};
use tokio::sync::mpsc;

use super::{Rig, within};

pub struct Screen {
    /// Every byte that the command has written.
    pub written: Vec<u8>,
    emulator: vt100::Parser,
    terminal: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: mpsc::UnboundedReceiver<Vec<u8>>,
    process: Box<dyn portable_pty::Child + Send + Sync>,
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

fn size(columns: u16, rows: u16) -> PtySize {
    PtySize { rows, cols: columns, ..PtySize::default() }
}

impl Screen {
    /// In the rig's project.
    pub fn open(rig: &Rig, arguments: &[&str], columns: u16, rows: u16) -> Self {
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_midcourse"));
        command.args(arguments);
        command.cwd(rig.project());
        command.env_clear();
        for (name, value) in rig.command(&[]).as_std().get_envs() {
            command.env(name, value.unwrap_or_default());
        }
        command.env("TERM", "xterm-256color");
        let pair = native_pty_system().openpty(size(columns, rows)).unwrap();
        let process = pair.slave.spawn_command(command).unwrap();
        let ((sender, output), mut display) = (mpsc::unbounded_channel(), pair.master.try_clone_reader().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = display.read(&mut buffer) {
                _ = sender.send(buffer[..length].to_vec());
            }
        });
        let (keyboard, emulator) =
            (pair.master.take_writer().unwrap(), vt100::Parser::new(cells(rows), cells(columns), 0));
        Self { written: Vec::new(), emulator, terminal: pair.master, keyboard, output, process }
    }

    pub fn type_in(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.emulator.screen_mut().set_size(cells(rows), cells(columns));
        self.terminal.resize(size(columns, rows)).unwrap();
    }

    pub fn text(&self) -> String {
        self.emulator.screen().contents()
    }

    /// The colour of the first cell of the text.
    pub fn colour_of(&self, text: &str) -> vt100::Color {
        let screen = self.emulator.screen();
        let mut rows = screen.rows(0, screen.size().1.get()).zip(0..);
        let found = rows.find_map(|(line, row)| Some((row, line[..line.find(text)?].chars().count() as u16)));
        let (row, column) = found.unwrap_or_else(|| panic!("no {text:?} in\n{}", self.text()));
        screen.cell(row, column).unwrap().fgcolor()
    }

    /// Returns once the screen shows the text.
    pub async fn expect(&mut self, text: &str) {
        self.until(text, |shown| shown.contains(text)).await;
    }

    pub async fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) {
        // A spinner keeps the output coming, so the limit is on the whole wait.
        let shown = async {
            while !holds(&self.text()) {
                let bytes = self.output.recv().await.unwrap_or_else(|| panic!("it ended before {what:?}"));
                self.emulator.process(&bytes);
                self.written.extend(bytes);
            }
        };
        within(what, shown).await;
    }

    /// As closing the terminal does.
    pub fn hang_up(&mut self) {
        let pid = rustix::process::Pid::from_raw(self.process.process_id().unwrap().cast_signed()).unwrap();
        rustix::process::kill_process_group(pid, rustix::process::Signal::HUP).unwrap();
    }

    pub async fn exit_code(&mut self) -> u32 {
        while let Some(bytes) = within("the command's end", self.output.recv()).await {
            self.emulator.process(&bytes);
        }
        self.process.wait().unwrap().exit_code()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The screen:\n{}", self.text());
        }
        if matches!(self.process.try_wait(), Ok(None)) {
            _ = self.process.kill();
        }
    }
}
