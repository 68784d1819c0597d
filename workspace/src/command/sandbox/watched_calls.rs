//! The server's end of a watched command's listener.
//!
//! The reaper sends the listener over a socket. The server then takes every held call, and sends back on that socket
//! those that change no file, which the reaper answers as it would have.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::{fs, thread};

use libc::seccomp_notif;

use super::listener::{self, Listener, PassedCall};
use crate::command::request::receive_with_descriptors;

pub(crate) struct WatchedCalls {
    listener: Listener,
    reaper: UnixStream,
}

impl WatchedCalls {
    /// Not if this process is under a listener itself, or may not read its descendants' memory.
    pub fn are_possible() -> bool {
        static POSSIBLE: LazyLock<bool> = LazyLock::new(|| {
            let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
            // The filter ends with the thread.
            let tried = thread::Builder::new().spawn(|| listener::install(&Vec::new()).is_ok());
            !scope.starts_with(['2', '3']) && tried.is_ok_and(|thread| thread.join().unwrap_or(false))
        });
        *POSSIBLE
    }

    /// Blocks until the command has started. Absent if it never does.
    pub fn receive(reaper: UnixStream) -> Option<Self> {
        let listener = Listener(receive_with_descriptors(&reaper).ok()?.1.pop()?);
        listener.switch_directly();
        Some(Self { listener, reaper })
    }

    /// For when the descriptor is readable. Absent if the caller has been interrupted since.
    pub fn next(&self) -> io::Result<Option<seccomp_notif>> {
        Ok(self.listener.receive()?)
    }

    /// What was read about a thread is that thread's only if its call is still held afterwards.
    pub fn is_still_held(&self, call: &seccomp_notif) -> bool {
        self.listener.is_still_held(call)
    }

    pub fn let_through(&self, call: &seccomp_notif) {
        self.listener.let_through(call, Ok(()));
    }

    pub fn pass_to_reaper(&self, call: &seccomp_notif) -> io::Result<()> {
        // The second number, if there is one, is the thread's in the sandbox's own process table.
        let Ok(status) = fs::read(format!("/proc/{}/status", call.pid)) else { return Ok(()) };
        let status = String::from_utf8_lossy(&status);
        let inner =
            status.lines().find_map(|line| line.strip_prefix("NSpid:")?.split_whitespace().nth(1)?.parse().ok());
        let passed = PassedCall {
            id: call.id,
            thread: inner.unwrap_or(call.pid),
            number: call.data.nr,
            arguments: call.data.args,
        };
        (&self.reaper).write_all((serde_json::to_string(&passed)? + "\n").as_bytes())
    }
}

impl AsFd for WatchedCalls {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::super::signals;
    use super::*;
    use crate::command::request::send_with_descriptors;

    #[test]
    #[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
    fn on_an_older_kernel_the_reaper_still_judges_a_watched_commands_signals() {
        let ((server, reaper), (sender, receiver)) = (UnixStream::pair().unwrap(), std::sync::mpsc::channel());
        let command = thread::spawn(move || {
            sender.send(listener::install(&signals::filter()).unwrap()).unwrap();
            Command::new("bash").args(["-c", "kill -0 $$; echo $?; kill -0 $PPID; echo $?"]).output().unwrap().stdout
        });
        let listener = receiver.recv().unwrap();
        send_with_descriptors(&reaper, 0, &[listener.as_fd()]).unwrap();
        listener::serve(listener, Some(reaper.into()), "/".as_ref()).unwrap();
        let calls = WatchedCalls::receive(server).unwrap();
        thread::spawn(move || {
            while !command_has_ended(&calls) {
                if let Some(call) = calls.next().unwrap() {
                    calls.pass_to_reaper(&call).unwrap();
                }
            }
        });
        assert_eq!(command.join().unwrap(), b"0\n1\n");
    }

    fn command_has_ended(calls: &WatchedCalls) -> bool {
        use rustix::event::{PollFd, PollFlags, poll};
        let mut polled = [PollFd::new(calls, PollFlags::IN)];
        poll(&mut polled, None).is_ok() && polled[0].revents().contains(PollFlags::HUP)
    }
}
