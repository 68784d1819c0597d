//! Keeps a command's signals among its own processes, on kernels where Landlock cannot.
//!
//! The kernel holds each call that sends a signal until a thread of the reaper has judged it. The target is a plain
//! argument, which the command cannot change meanwhile.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::{io, mem, thread};

use libc::{seccomp_notif, seccomp_notif_resp};
use rustix::io::Errno;
use rustix::process::{Pid, getpid, test_kill_process};
use rustix::thread::{gettid, set_no_new_privs};

use super::syscalls;
use crate::command::descendants::{self, ProcessAncestry};

/// Each names its target first.
const JUDGED: [i64; 5] =
    [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];

/// From now on, the processes that this thread starts can signal only those below this process.
pub(super) fn confine() -> io::Result<()> {
    let (held, reaper) = (hold_signals()?, gettid());
    thread::Builder::new().spawn(
        move || {
            while let Ok(()) | Err(Errno::INTR | Errno::NOENT) = answer_next(&held, reaper) {}
        },
    )?;
    // Once this is answered the thread is past its start and holds no lock, so a fork is safe.
    Ok(test_kill_process(getpid())?)
}

/// Lasts for as long as this thread. The held calls are read from the descriptor.
#[expect(unsafe_code, reason = "seccompiler cannot install a filter that has a listener")]
pub(super) fn hold_signals() -> io::Result<OwnedFd> {
    let mut steps = syscalls::divert(&JUDGED, libc::SECCOMP_RET_USER_NOTIF);
    // Its descriptor could be swapped after the verdict. Programs use `kill` where it is missing.
    steps.extend(syscalls::divert(&[libc::SYS_pidfd_send_signal], syscalls::MISSING));
    steps.push(syscalls::verdict(libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr().cast() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    set_no_new_privs(true)?;
    // SAFETY: the program outlives the call, which returns a new descriptor or -1.
    match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
        -1 => Err(io::Error::other(format!("seccomp cannot confine signals: {}", io::Error::last_os_error()))),
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
    }
}

#[expect(unsafe_code, reason = "no safe wrapper has these requests")]
fn answer_next(held: &OwnedFd, reaper: Pid) -> Result<(), Errno> {
    let succeeded = |result| match result {
        0 => Ok(()),
        _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
    };
    // SAFETY: it holds only integers, and the kernel wants them zero.
    let mut call: seccomp_notif = unsafe { mem::zeroed() };
    // SAFETY: each request gets the structure that it is defined with.
    succeeded(unsafe { libc::ioctl(held.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) })?;

    let is_reaper = call.pid.cast_signed() == reaper.as_raw_pid();
    let (error, flags) = match if is_reaper { Ok(()) } else { judge(call.data.args[0] as i32) } {
        Ok(()) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Err(refusal) => (-refusal.raw_os_error(), 0),
    };
    let mut answer = seccomp_notif_resp { id: call.id, val: 0, error, flags };
    // SAFETY: as above.
    succeeded(unsafe { libc::ioctl(held.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) })
}

/// A command has sessions of its own, so a group lies inside it if one of its members does.
fn judge(target: i32) -> Result<(), Errno> {
    let family = match target {
        // The caller's own group.
        0 => return Ok(()),
        // Every process.
        -1 => return Err(Errno::PERM),
        1.. => Pid::from_raw(target).and_then(ProcessAncestry::of),
        _ => {
            let is_member = |family: &ProcessAncestry| family.group.is_some_and(|group| -group.as_raw_pid() == target);
            descendants::all_processes().filter_map(ProcessAncestry::of).find(is_member)
        }
    };
    let first = family.ok_or(Errno::SRCH)?;
    let mut line = std::iter::successors(Some(first), |family| ProcessAncestry::of(family.parent?));
    if line.any(|family| family.parent == Some(getpid())) { Ok(()) } else { Err(Errno::PERM) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_command_signals_its_own_processes_and_groups_but_not_the_one_that_started_it() {
        let confined = thread::spawn(|| {
            if let Err(why) = confine() {
                return eprintln!("signals are not tested here: {why}");
            }
            for (command, expected) in [
                ("sleep 600 & kill -9 $!; wait $!; echo $?", "137"),
                ("set -m; sleep 600 & kill -9 -- -$!; wait $!; echo $?", "137"),
                ("trap 'echo caught' USR1; kill -USR1 0", "caught"),
                ("kill -0 $PPID 2>&1", "Operation not permitted"),
                ("true & wait; kill -0 $! 2>&1", "No such process"),
            ] {
                let mut bash = Command::new("bash");
                let output = bash.args(["-c", command]).env("LC_ALL", "C").process_group(0).output().unwrap();
                assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{command}: {output:?}");
            }
        });
        confined.join().unwrap();
        assert_eq!(judge(-1), Err(Errno::PERM));
    }
}
