//! The file in the data folder by which other commands find the server that is running on it.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;

const FILE: &str = "address";

/// The address counts for as long as the file is kept open, so a killed server leaves none behind.
pub fn publish(data_dir: &Path, address: SocketAddr) -> io::Result<File> {
    let mut file = File::options().create(true).append(true).open(data_dir.join(FILE))?;
    file.try_lock()?;
    file.set_len(0)?;
    file.write_all(address.to_string().as_bytes())?;
    Ok(file)
}

pub fn find(data_dir: &Path) -> Option<SocketAddr> {
    let file = File::open(data_dir.join(FILE)).ok()?;
    let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    io::read_to_string(file).ok().filter(|_| is_held)?.parse().ok()
}
