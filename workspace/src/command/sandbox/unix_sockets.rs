//! Keeps a command from Unix sockets that were made outside its sandbox, on kernels where Landlock cannot.
//!
//! The reaper makes each connection in the command's place, since the command could change the address or the
//! descriptor after a verdict. A socket's file must lie in the private folder, where nobody else can make one.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use libc::seccomp_notif;
use rustix::fs::{Mode, OFlags, fstat, open};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use rustix::thread::CapabilitySet;

use super::{checked, keep_only};

/// Needs a thread of its own, which loses its capabilities.
#[expect(unsafe_code, reason = "an address of any family is passed on as it is")]
pub(super) fn connect(call: &seccomp_notif, private_device: u64) -> Result<(), Errno> {
    let [descriptor, pointer, length, ..] = call.data.args;
    let (caller, length) = (Path::new("/proc").join(call.pid.to_string()), length as u32);
    let socket = socket_of(&caller, descriptor as i32)?;
    let mut address = [0; size_of::<libc::sockaddr_storage>()];
    let address = address.get_mut(..length as usize).ok_or(Errno::INVAL)?;
    File::open(caller.join("mem")).and_then(|memory| memory.read_exact_at(address, pointer)).or(Err(Errno::FAULT))?;
    let file = path_in(address).map(|path| open(caller.join("cwd").join(path), OFlags::PATH, Mode::empty()));

    keep_only(CapabilitySet::empty())?;
    match file.transpose()? {
        Some(file) if fstat(&file)?.st_dev != private_device => Err(Errno::ACCESS),
        Some(file) => {
            rustix::net::connect(socket, &SocketAddrUnix::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?)
        }
        // SAFETY: the address has that length, and outlives the call.
        None => checked(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), length) }).map(drop),
    }
}

fn socket_of(thread: &Path, descriptor: i32) -> Result<OwnedFd, Errno> {
    let status = fs::read(thread.join("status")).or(Err(Errno::SRCH))?;
    let status = String::from_utf8_lossy(&status);
    let process = status.lines().find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
    pidfd_getfd(pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?, descriptor, PidfdGetfdFlags::empty())
}

/// Absent for another family, and for an abstract address, which the network namespace confines.
fn path_in(address: &[u8]) -> Option<&OsStr> {
    let path = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?.split(|byte| *byte == 0).next()?;
    (!path.is_empty()).then(|| OsStr::from_bytes(path))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::net::UnixListener;

    use super::super::{listener, syscalls};

    #[test]
    #[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
    fn on_an_older_kernel_only_a_socket_in_the_private_folder_is_connected_to() {
        let (private, outside) = (tempfile::tempdir_in("/dev/shm").unwrap(), tempfile::tempdir().unwrap());
        let _listeners = [&private, &outside].map(|folder| UnixListener::bind(folder.path().join("socket")).unwrap());
        std::os::unix::fs::symlink(outside.path().join("socket"), private.path().join("link")).unwrap();
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let unix = |path: &str| format!("perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(q({path})) or die $!'");
        for (command, expected) in [
            (unix("socket"), "connected"),
            (unix("link"), "Permission denied"),
            (unix(&outside.path().join("socket").to_string_lossy()), "Permission denied"),
            (format!(": > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()), "connected"),
        ] {
            let held = syscalls::divert(&[libc::SYS_connect], libc::SECCOMP_RET_USER_NOTIF);
            let output =
                listener::output_with_held_calls(held, private.path(), &format!("{command} 2>&1 && echo connected"));
            assert!(output.contains(expected), "{command}: {output}");
        }
    }
}
