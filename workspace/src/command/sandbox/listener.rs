//! The calls of a command that the kernel holds until its reaper has looked at them.
//!
//! A process can have only one seccomp listener, so every kind of held call is dispatched here. Those of a watched
//! command go to the server first.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::{io, mem, thread};

use libc::{seccomp_notif, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::thread::set_no_new_privs;
use seccompiler::BpfProgram;
use serde::{Deserialize, Serialize};

use super::syscalls::{self, Allowed, UnixSockets};
use super::{checked, files, signals, unix_sockets};

/// Steps of a filter. Empty if a command needs no listener.
pub(super) fn held_calls(allowed: Allowed) -> BpfProgram {
    let mut steps = Vec::new();
    if !files::confines_signals() {
        steps.extend(signals::filter());
    }
    if allowed.unix_sockets == UnixSockets::Brokered {
        steps.extend(syscalls::divert(&[libc::SYS_connect], libc::SECCOMP_RET_USER_NOTIF));
    }
    steps
}

/// Holds these calls of this thread, and of all that it starts. They are read from the descriptor.
#[expect(unsafe_code, reason = "seccompiler cannot install a filter that has a listener")]
pub(super) fn install(held_calls: &BpfProgram) -> io::Result<OwnedFd> {
    let mut steps = [held_calls.as_slice(), &[syscalls::verdict(libc::SECCOMP_RET_ALLOW)]].concat();
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr().cast() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    set_no_new_privs(true)?;
    // SAFETY: the program outlives the call, which returns a new descriptor or -1.
    match checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })
    {
        Ok(descriptor) => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
        Err(error) => Err(io::Error::other(format!("seccomp gives no listener: {error}"))),
    }
}

/// Answers on a thread, until the command's last process has ended. `private` is the sandbox's private folder.
pub(super) fn serve(listener: OwnedFd, watcher: Option<OwnedFd>, private: &Path) -> io::Result<()> {
    let (listener, private_device) = (Arc::new(Listener(listener)), private.metadata()?.dev());
    thread::Builder::new().spawn(move || {
        let mut passed = watcher.map(|socket| BufReader::new(File::from(socket)).lines());
        while let Some(call) = match &mut passed {
            Some(lines) => {
                lines.next().and_then(|line| serde_json::from_str(&line.ok()?).ok()).map(PassedCall::into_call)
            }
            None => listener.next(),
        } {
            match i64::from(call.data.nr) {
                libc::SYS_connect => {
                    // A connection can take long, and may wait for another held call.
                    let shared = listener.clone();
                    let connect = move || shared.answer(&call, unix_sockets::connect(&call, private_device), 0);
                    if thread::Builder::new().spawn(connect).is_err() {
                        listener.let_through(&call, Err(Errno::AGAIN));
                    }
                }
                _ => listener.let_through(&call, signals::judge(call.data.args[0] as i32)),
            }
        }
    })?;
    Ok(())
}

/// A held call that the server has left to the reaper.
#[derive(Serialize, Deserialize)]
pub(super) struct PassedCall {
    pub id: u64,
    pub thread: u32,
    pub number: i32,
    pub arguments: [u64; 6],
}

impl PassedCall {
    fn into_call(self) -> seccomp_notif {
        let data = libc::seccomp_data { nr: self.number, arch: 0, instruction_pointer: 0, args: self.arguments };
        seccomp_notif { id: self.id, pid: self.thread, flags: 0, data }
    }
}

pub(super) struct Listener(pub OwnedFd);

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[expect(unsafe_code, reason = "no safe wrapper has these requests")]
impl Listener {
    fn next(&self) -> Option<seccomp_notif> {
        loop {
            match self.receive().ok()? {
                // The caller that has gone may have been the last.
                None if self.has_callers() => {}
                call => return call,
            }
        }
    }

    /// Absent if the caller was interrupted or killed meanwhile.
    pub fn receive(&self) -> Result<Option<seccomp_notif>, Errno> {
        // SAFETY: it holds only integers, and the kernel wants them zero.
        let mut call: seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request gets the structure that it is defined with.
        match checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) }) {
            Ok(_) => Ok(Some(call)),
            Err(Errno::INTR | Errno::NOENT) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn is_still_held(&self, call: &seccomp_notif) -> bool {
        // SAFETY: the request gets the number that it is defined with.
        let ask = || {
            checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const call.id) })
        };
        retry_on_intr(ask).is_ok()
    }

    /// Has the kernel switch straight to the thread that answers, and back. It is refused before Linux 6.6.
    pub fn switch_directly(&self) {
        const SYNC_WAKE_UP: u64 = 1;
        // SAFETY: the request takes no pointer.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    }

    fn has_callers(&self) -> bool {
        let mut polled = [PollFd::new(&self.0, PollFlags::IN)];
        retry_on_intr(|| poll(&mut polled, None)).is_ok() && !polled[0].revents().contains(PollFlags::HUP)
    }

    /// Has the kernel carry the call out, unless it is refused.
    pub fn let_through(&self, call: &seccomp_notif, verdict: Result<(), Errno>) {
        self.answer(call, verdict, if verdict.is_ok() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 });
    }

    /// Fails only if the caller has been killed.
    fn answer(&self, call: &seccomp_notif, result: Result<(), Errno>, flags: u32) {
        let error = result.err().map_or(0, |error| -error.raw_os_error());
        let mut answer = seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: the request gets the structure that it is defined with.
        let _ = retry_on_intr(|| {
            checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) })
        });
    }
}

/// The output of a command whose calls are held as on an older kernel.
#[cfg(test)]
pub(super) fn output_with_held_calls(held_calls: BpfProgram, private: &Path, command: &str) -> String {
    use std::os::unix::process::CommandExt;
    let (sender, receiver) = std::sync::mpsc::channel();
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", command]).env("LC_ALL", "C").current_dir(private).process_group(0);
    let confined = thread::spawn(move || {
        sender.send(install(&held_calls).unwrap()).unwrap();
        bash.output().unwrap()
    });
    serve(receiver.recv().unwrap(), None, private).unwrap();
    String::from_utf8(confined.join().unwrap().stdout).unwrap()
}
