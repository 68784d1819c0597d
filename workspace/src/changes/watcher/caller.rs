//! The thread whose system call is held: its memory, and where its paths lead.
//!
//! The command could change either after they are read. That can only spoil its own record: what is then read is
//! opened within the workspace, and the sandbox still decides whether the call succeeds.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::seccomp_notif;
use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat2, readlinkat};

use crate::command::file_calls::Named;

const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 40;
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub thread: u32,
    /// Tells the call from the thread's others.
    pub id: u64,
    pub number: i64,
    pub arguments: [u64; 6],
}

impl Caller {
    pub fn of(call: &seccomp_notif) -> Self {
        Self { thread: call.pid, id: call.id, number: call.data.nr.into(), arguments: call.data.args }
    }

    pub fn read_number(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        File::open(self.file("mem"))?.read_exact_at(&mut bytes, address)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    /// The absolute path, with no link among its folders. Absent where the call is going to fail.
    pub fn resolve(&self, named: Named) -> io::Result<Option<PathBuf>> {
        let mut bytes = [0; MAX_PATH_BYTES];
        if let Some(address) = named.address {
            // It stops at the end of the caller's memory. A bad address is the caller's error.
            let _ = File::open(self.file("mem"))?.read_at(&mut bytes, address);
        }
        let Some(end) = memchr::memchr(0, &bytes) else { return Ok(None) };
        let mut path = PathBuf::from(OsStr::from_bytes(&bytes[..end]));
        if path == Path::new("/dev/null") {
            return Ok(None);
        }
        if path.is_relative() {
            let start = if named.start == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{}", named.start) };
            match fs::read_link(self.file(&start)) {
                Ok(start) => path = start.join(path),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                Err(error) => return Err(error),
            }
        }
        Ok(self.follow(&open(self.file("root"), FOLDER, Mode::empty())?, path, named.follows_link))
    }

    /// How this process reaches a path that the caller sees.
    pub fn as_seen(&self, path: &Path) -> PathBuf {
        self.file("root").join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Of a thread that is running, the kernel does not tell.
    pub fn is_known_to_have_returned(&self) -> bool {
        let Ok(state) = fs::read_to_string(self.file("syscall")) else { return !self.file("").exists() };
        let [first, second, ..] = self.arguments;
        !state.starts_with("running") && !state.starts_with(&format!("{} {first:#x} {second:#x} ", self.number))
    }

    fn follow(&self, root: &OwnedFd, mut path: PathBuf, follows_link: bool) -> Option<PathBuf> {
        for _ in 0..MAX_LINKS {
            path = self.through_descriptor(&path).unwrap_or(path);
            if !path.is_absolute() {
                return None;
            }
            let (parent, name) = path.parent().zip(path.file_name()).unwrap_or((&path, OsStr::new("")));
            let folder = openat2(root, parent, FOLDER, Mode::empty(), ResolveFlags::IN_ROOT).ok()?;
            let parent = fs::read_link(format!("/proc/self/fd/{}", folder.as_raw_fd())).ok()?;
            match follows_link.then(|| readlinkat(&folder, name, Vec::new()).ok()).flatten() {
                Some(target) => path = parent.join(OsStr::from_bytes(target.as_bytes())),
                None => return Some(parent.join(name).components().collect()),
            }
        }
        None
    }

    /// `/proc/self` would be this process. The C library changes modes by way of it.
    fn through_descriptor(&self, path: &Path) -> Option<PathBuf> {
        let within = |prefixes: [&str; 3]| prefixes.iter().find_map(|prefix| path.strip_prefix(prefix).ok());
        let mut rest = within(["/proc/self/fd", "/proc/thread-self/fd", "/dev/fd"])?.iter();
        Some(fs::read_link(self.file("fd").join(rest.next()?)).ok()?.join(rest))
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }
}
