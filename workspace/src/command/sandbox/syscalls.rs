//! The seccomp filter: sockets, and the ways to other processes that pass by files.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

#[rustfmt::skip]
const DENIED: &[i64] = &[
    // A ring opens sockets without the system calls that the filter sees.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // Keys that the user's other processes share.
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key,
    // Views into the kernel.
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_syslog,
];

/// Memory, queues and semaphores, which the user's other processes share unless a namespace parts them.
#[rustfmt::skip]
const SYSTEM_V_IPC: &[i64] = &[
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl,
    libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl, libc::SYS_mq_open, libc::SYS_mq_unlink,
    libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
];

/// What the filter leaves to a command, because it is approved or because another wall confines it.
#[derive(Clone, Copy, Default)]
pub(super) struct Allowed {
    pub internet_sockets: bool,
    pub unix_sockets: UnixSockets,
    pub system_v_ipc: bool,
}

/// No command may reach a Unix socket that was made outside: those of Docker and D-Bus run anything.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum UnixSockets {
    /// Only a connected pair of streams.
    #[default]
    None,
    /// Streams, which the reaper connects.
    Brokered,
    /// Landlock confines them.
    Any,
}

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

/// Requests of `fcntl` and `ioctl` that name a process to be signalled when a descriptor is ready. libc lacks them.
const F_SETOWN_EX: i32 = 15;
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;

/// Answers as a kernel does that has no such call, so that programs fall back on an older one.
pub(super) const MISSING: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned();

pub(super) fn filter(allowed: Allowed, truncation_is_confined: bool) -> io::Result<BpfProgram> {
    let program = compile(allowed, truncation_is_confined);
    let program = program.map_err(|error| io::Error::other(format!("seccomp failed: {error}")))?;
    // Its flags lie in memory, where a filter cannot read them.
    let missing = divert(if truncation_is_confined { &[] } else { &[libc::SYS_openat2] }, MISSING);
    Ok(deny_x32().into_iter().chain(missing).chain(program).collect())
}

fn compile(allowed: Allowed, truncation_is_confined: bool) -> Result<BpfProgram, BackendError> {
    // A call is denied if one of its rules matches, or if it has none.
    let calls = DENIED.iter().chain(if allowed.system_v_ipc { &[] } else { SYSTEM_V_IPC });
    let mut denied: BTreeMap<_, _> = calls.map(|call| (*call, Vec::new())).collect();

    // A stream is connected once, but a datagram can be sent to any address.
    let datagrams = || match allowed.unix_sockets {
        UnixSockets::Any => Ok(Vec::new()),
        UnixSockets::None | UnixSockets::Brokered => [libc::SOCK_DGRAM, libc::SOCK_RAW]
            .map(|kind| rule(&[(0, Eq, libc::AF_UNIX), (1, MaskedEq(SOCKET_TYPE), kind)]))
            .into_iter()
            .collect(),
    };
    denied.insert(libc::SYS_socketpair, [vec![rule(&[(0, Ne, libc::AF_UNIX)])?], datagrams()?].concat());

    // Name lookup uses netlink.
    let mut other_family = vec![(0, Ne, libc::AF_INET), (0, Ne, libc::AF_INET6), (0, Ne, libc::AF_NETLINK)];
    other_family.extend((allowed.unix_sockets != UnixSockets::None).then_some((0, Ne, libc::AF_UNIX)));
    let sockets = [vec![rule(&other_family)?], datagrams()?].concat();
    denied.insert(libc::SYS_socket, if allowed.internet_sockets { sockets } else { Vec::new() });

    // Lowering another process's limits makes the kernel kill it.
    let sets_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?;
    denied.insert(libc::SYS_prlimit64, vec![SeccompRule::new(vec![condition(0, Ne, 0)?, sets_limit])?]);

    // Typing into a terminal, and signals by way of a descriptor.
    let any_of = |requests: &[i32]| requests.iter().map(|it| rule(&[(1, Eq, *it)])).collect::<Result<_, _>>();
    denied.insert(libc::SYS_ioctl, any_of(&[libc::TIOCSTI as i32, FIOSETOWN, SIOCSPGRP])?);
    denied.insert(libc::SYS_fcntl, any_of(&[libc::F_SETOWN, F_SETOWN_EX])?);

    if !truncation_is_confined {
        deny_truncation(&mut denied)?;
    }

    let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(denied, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn rule(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let conditions = conditions.iter().map(|(argument, test, value)| condition(*argument, test.clone(), *value));
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

fn condition(argument: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value.cast_unsigned().into())
}

/// Without Landlock's help, a file may be truncated only through a descriptor that was opened for writing.
fn deny_truncation(denied: &mut BTreeMap<i64, Vec<SeccompRule>>) -> Result<(), BackendError> {
    let mask = MaskedEq((libc::O_TRUNC | libc::O_RDONLY | libc::O_WRONLY | libc::O_RDWR) as u64);
    let opens = |flags| {
        let not_for_writing = [libc::O_RDONLY, libc::O_WRONLY | libc::O_RDWR].into_iter();
        not_for_writing.map(|mode| rule(&[(flags, mask.clone(), libc::O_TRUNC | mode)])).collect::<Result<_, _>>()
    };
    denied.insert(libc::SYS_truncate, Vec::new());
    denied.insert(libc::SYS_openat, opens(2)?);
    #[cfg(target_arch = "x86_64")]
    denied.insert(libc::SYS_open, opens(1)?);
    Ok(())
}

/// On x86-64 each call has a second number, for the x32 interface, which seccompiler does not check.
fn deny_x32() -> [sock_filter; 3] {
    const X32_BIT: u32 = 0x4000_0000;
    when_number(libc::BPF_JGE, X32_BIT, MISSING)
}

/// Steps that give these calls an action that seccompiler has not, or a second one in the same filter.
pub(super) fn divert(calls: &[i64], action: u32) -> BpfProgram {
    calls.iter().flat_map(|call| when_number(libc::BPF_JEQ, *call as u32, action)).collect()
}

fn when_number(test: u32, number: u32, action: u32) -> [sock_filter; 3] {
    let load_number = step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    [load_number, step(libc::BPF_JMP | test | libc::BPF_K, 1, number), verdict(action)]
}

pub(super) fn verdict(action: u32) -> sock_filter {
    step(libc::BPF_RET | libc::BPF_K, 0, action)
}

fn step(code: u32, skip_if_false: u8, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, open, openat, openat2};
    use rustix::io::Errno;

    #[test]
    fn on_an_older_kernel_only_a_file_that_is_opened_for_writing_is_truncated() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (path, mode) = (file.path(), Mode::empty());
        fs::write(path, "whole").unwrap();
        let filtered = || {
            seccompiler::apply_filter(&super::filter(Default::default(), false).unwrap()).unwrap();
            for flags in [OFlags::RDONLY, OFlags::ACCMODE].map(|access| access | OFlags::TRUNC) {
                assert_eq!(open(path, flags, mode).unwrap_err(), Errno::PERM);
                assert_eq!(openat(CWD, path, flags, mode).unwrap_err(), Errno::PERM);
                assert_eq!(openat2(CWD, path, flags, mode, ResolveFlags::empty()).unwrap_err(), Errno::NOSYS);
            }
            assert_eq!(fs::read(path).unwrap(), b"whole");
            fs::write(path, "new").unwrap();
        };
        std::thread::scope(|scope| scope.spawn(filtered).join()).unwrap();
        assert_eq!(fs::read(path).unwrap(), b"new");
    }
}
