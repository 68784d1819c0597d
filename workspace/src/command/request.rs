//! The server's messages to a running supervisor. They have a fixed size, since descriptors travel with them.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

const DESCRIPTORS_BYTES: usize = rustix::cmsg_space!(ScmRights(3));

pub(super) enum Request {
    /// A command's socket, and the writing end of the pipe for its output.
    Start {
        socket: OwnedFd,
        output: OwnedFd,
        /// The socket of the watcher, if the command has one.
        watcher: Option<OwnedFd>,
    },
    RenewLease(SystemTime),
}

impl Request {
    pub fn send(&self, supervisor: impl AsFd) -> io::Result<()> {
        match self {
            Self::Start { socket, output, watcher } => {
                let descriptors = [socket, output].into_iter().chain(watcher).map(AsFd::as_fd);
                send_with_descriptors(supervisor, 0, &descriptors.collect::<Vec<_>>())
            }
            Self::RenewLease(ends) => {
                let milliseconds = ends.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
                send_with_descriptors(supervisor, milliseconds as u64, &[])
            }
        }
    }

    /// Fails once the server has closed its end.
    pub fn receive(server: impl AsFd) -> io::Result<Self> {
        let (milliseconds, descriptors) = receive_with_descriptors(server)?;
        let mut descriptors = descriptors.into_iter();
        Ok(match descriptors.next().zip(descriptors.next()) {
            Some((socket, output)) => Self::Start { socket, output, watcher: descriptors.next() },
            None => Self::RenewLease(UNIX_EPOCH + Duration::from_millis(milliseconds)),
        })
    }
}

/// Takes at most three descriptors.
pub(super) fn send_with_descriptors(socket: impl AsFd, number: u64, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); DESCRIPTORS_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    retry_on_intr(|| sendmsg(&socket, &[IoSlice::new(&number.to_ne_bytes())], &mut control, SendFlags::empty()))?;
    Ok(())
}

pub(super) fn receive_with_descriptors(socket: impl AsFd) -> io::Result<(u64, Vec<OwnedFd>)> {
    let (mut number, mut space) = ([0; 8], [MaybeUninit::uninit(); DESCRIPTORS_BYTES]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let receive = || recvmsg(&socket, &mut [IoSliceMut::new(&mut number)], &mut control, RecvFlags::WAITALL);
    if retry_on_intr(receive)?.bytes < number.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let descriptors: Vec<_> = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    for descriptor in &descriptors {
        fcntl_setfd(descriptor, FdFlags::CLOEXEC)?;
    }
    Ok((u64::from_ne_bytes(number), descriptors))
}
