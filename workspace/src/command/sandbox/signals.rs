//! Keeps a command's signals among its own processes, on kernels where Landlock cannot.
//!
//! The kernel holds each call that sends a signal until a thread of the reaper has judged it. The target is a plain
//! argument, which the command cannot change meanwhile.

use rustix::io::Errno;
use rustix::process::{Pid, getpid};
use seccompiler::BpfProgram;

use super::syscalls;
use crate::command::descendants::{self, ProcessAncestry};

/// Each names its target first.
const JUDGED: [i64; 5] =
    [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];

pub(super) fn filter() -> BpfProgram {
    let mut steps = syscalls::divert(&JUDGED, libc::SECCOMP_RET_USER_NOTIF);
    // Its descriptor could be swapped after the verdict. Programs use `kill` where it is missing.
    steps.extend(syscalls::divert(&[libc::SYS_pidfd_send_signal], syscalls::MISSING));
    steps
}

/// A command has sessions of its own, so a group lies inside it if one of its members does.
pub(super) fn judge(target: i32) -> Result<(), Errno> {
    let ancestry = match target {
        // The caller's own group.
        0 => return Ok(()),
        // Every process.
        -1 => return Err(Errno::PERM),
        1.. => Pid::from_raw(target).and_then(ProcessAncestry::of),
        _ => {
            let is_member =
                |ancestry: &ProcessAncestry| ancestry.group.is_some_and(|group| -group.as_raw_pid() == target);
            descendants::all_processes().filter_map(ProcessAncestry::of).find(is_member)
        }
    };
    if ancestry.ok_or(Errno::SRCH)?.descends_from(getpid()) { Ok(()) } else { Err(Errno::PERM) }
}

#[cfg(test)]
mod tests {
    use super::super::listener;
    use super::*;

    #[test]
    #[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
    fn a_command_signals_its_own_processes_and_groups_but_not_the_one_that_started_it() {
        for (command, expected) in [
            ("sleep 600 & kill -9 $!; wait $!; echo $?", "137"),
            ("set -m; sleep 600 & kill -9 -- -$!; wait $!; echo $?", "137"),
            ("trap 'echo caught' USR1; kill -USR1 0", "caught"),
            ("kill -0 $PPID 2>&1", "Operation not permitted"),
            ("true & wait; kill -0 $! 2>&1", "No such process"),
        ] {
            let output = listener::output_with_held_calls(filter(), "/".as_ref(), command);
            assert!(output.contains(expected), "{command}: {output}");
        }
        assert_eq!(judge(-1), Err(Errno::PERM));
    }
}
