//! Gives a supervisor its own users, mounts, processes, IPC and loopback network.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{io, mem, thread};

use rustix::io::retry_on_intr;
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{Pid, Resource, Rlimit, WaitOptions, getegid, geteuid, getrlimit, setrlimit, setsid, waitpid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::checked;
use super::mounts::{self, Mount};

/// The size of the process table. The kernel does not hold root to it.
const MAX_THREADS: u64 = 16_384;

/// Tries the real steps once, in a process that ends with them. AppArmor and Docker each refuse a different one.
pub(in crate::command) fn probe() -> Result<(), String> {
    static OUTCOME: LazyLock<Result<(), String>> = LazyLock::new(|| try_in_child().map_err(|error| error.to_string()));
    OUTCOME.clone()
}

#[expect(unsafe_code, reason = "the child must not keep the server's files and locks")]
fn try_in_child() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    let Some(child) = fork()? else {
        let _ = rustix::stdio::dup2_stderr(&writer);
        // SAFETY: this process never returns to the owners of these descriptors.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
        // It starts no thread, since that takes a lock which another of the server's may have held at the fork.
        let entered = enter_all_but_network(&mounts::of_every_sandbox().collect(), &BTreeMap::new(), 1 << 20);
        let entered = entered.and_then(|()| make_loopback().map_err(failed("making a network")));
        let said = entered.err().map(|error| rustix::io::write(io::stderr(), error.to_string().as_bytes()));
        exit(said.is_some().into());
    };
    drop(writer);
    let refusal = io::read_to_string(reader)?;
    if wait(child) == 0 { Ok(()) } else { Err(io::Error::other(format!("the system refuses them ({refusal})"))) }
}

/// Returns in the first process of the new namespaces, with the network namespace. The caller exits with that process,
/// whose end the kernel makes the end of all in them.
pub(super) fn enter(
    mounts: &BTreeMap<PathBuf, Mount>,
    links: &BTreeMap<PathBuf, PathBuf>,
    private_bytes: u64,
) -> io::Result<OwnedFd> {
    enter_all_but_network(mounts, links, private_bytes)?;
    // A network namespace belongs to a thread, so this leaves the process in the host's.
    let loopback = thread::Builder::new().spawn(make_loopback)?.join();
    loopback.map_err(|_| io::ErrorKind::Other)?.map_err(failed("making a network"))
}

fn enter_all_but_network(
    mounts: &BTreeMap<PathBuf, Mount>,
    links: &BTreeMap<PathBuf, PathBuf>,
    private_bytes: u64,
) -> io::Result<()> {
    leave_the_hosts().map_err(failed("making namespaces"))?;
    if let Some(first) = fork()? {
        exit(wait(first));
    }
    // The session and group that it was born into have no number in the namespace.
    setsid()?;
    mounts::replace_root(mounts, links, private_bytes).map_err(failed("mounting"))
}

fn failed(step: &'static str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("{step}: {error}"))
}

/// Root needs no user namespace, and in one it could not work on other users' files.
fn leave_the_hosts() -> io::Result<()> {
    let namespaces = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    if unshare(namespaces).is_ok() {
        return Ok(());
    }
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(namespaces | UnshareFlags::NEWUSER)?;
    // In a user namespace this counts only its own.
    let most = getrlimit(Resource::Nproc).current.map_or(MAX_THREADS, |most| most.min(MAX_THREADS));
    setrlimit(Resource::Nproc, Rlimit { current: Some(most), maximum: Some(most) })?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

#[expect(unsafe_code, reason = "no safe wrapper brings an interface up")]
fn make_loopback() -> io::Result<OwnedFd> {
    unshare(UnshareFlags::NEWNET)?;
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: it holds only integers and pointers.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: the request gets the structure that it is defined with.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) })?;
    Ok(File::open("/proc/thread-self/ns/net")?.into())
}

#[expect(unsafe_code, reason = "rustix has only an unsafe `unshare`")]
fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is not among what is unshared.
    Ok(unsafe { unshare_unsafe(namespaces) }?)
}

#[expect(unsafe_code, reason = "only a new process enters a PID namespace")]
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: a supervisor has one thread. The probe's child takes no lock but those of the C library, which resets them.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() })?))
}

fn wait(child: Pid) -> i32 {
    let ended = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
    ended.ok().flatten().and_then(|(_, status)| status.exit_status()).unwrap_or(1)
}

#[expect(unsafe_code, reason = "a forked process must not run its parent's exit handlers")]
fn exit(code: i32) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(code) }
}
