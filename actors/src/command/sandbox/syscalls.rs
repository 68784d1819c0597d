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
    // Keys, memory, queues and semaphores that the user's other processes share.
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key,
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl,
    libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl, libc::SYS_mq_open, libc::SYS_mq_unlink,
    libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
    // Views into the kernel.
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_syslog,
];

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

pub(super) fn filter(network: bool) -> io::Result<BpfProgram> {
    let program = compile(network).map_err(|error| io::Error::other(format!("seccomp failed: {error}")))?;
    Ok(deny_x32().into_iter().chain(program).collect())
}

fn compile(network: bool) -> Result<BpfProgram, BackendError> {
    // A call is denied if one of its rules matches, or if it has none.
    let mut denied: BTreeMap<_, _> = DENIED.iter().map(|call| (*call, Vec::new())).collect();

    // Unix sockets stay closed even with the network: those of Docker and D-Bus run anything, outside the file rules.
    // Name lookup uses netlink.
    let other_family = [(0, Ne, libc::AF_INET), (0, Ne, libc::AF_INET6), (0, Ne, libc::AF_NETLINK)];
    denied.insert(libc::SYS_socket, if network { vec![rule(&other_family)?] } else { Vec::new() });

    // A pair of streams is connected for good, but a datagram can be sent to any address.
    let pairs = vec![
        rule(&[(0, Ne, libc::AF_UNIX)])?,
        rule(&[(1, MaskedEq(SOCKET_TYPE), libc::SOCK_DGRAM)])?,
        rule(&[(1, MaskedEq(SOCKET_TYPE), libc::SOCK_RAW)])?,
    ];
    denied.insert(libc::SYS_socketpair, pairs);

    // Lowering another process's limits makes the kernel kill it.
    let sets_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?;
    denied.insert(libc::SYS_prlimit64, vec![SeccompRule::new(vec![condition(0, Ne, 0)?, sets_limit])?]);

    // Typing into a terminal, should the configuration allow one to be opened.
    denied.insert(libc::SYS_ioctl, vec![rule(&[(1, Eq, libc::TIOCSTI as i32)])?]);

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

/// On x86-64 each call has a second number, for the x32 interface, which seccompiler does not check.
fn deny_x32() -> [sock_filter; 3] {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, skip_if_false, k| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_BIT),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned()),
    ]
}
