//! A workspace's folder, and the only way in which the file tools reach the disk.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, MetadataExt, OpenOptions, OpenOptionsExt};
use cap_tempfile::TempFile;
use rustix::fs::OFlags;

/// The largest file that is written or edited.
pub(crate) const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 40;

pub struct Folder {
    /// Canonical.
    pub root: PathBuf,
    /// Every access goes through it, so a link swapped in after [`Folder::resolve`] still cannot lead out.
    pub dir: Dir,
}

impl Folder {
    pub fn open(workspace: &Path, data_dir: Option<&Path>) -> Result<Self, String> {
        let failed = |error| format!("Cannot open the workspace {}: {error}", workspace.display());
        let root = workspace.canonicalize().map_err(failed)?;
        if data_dir.is_some_and(|data_dir| data_dir.starts_with(&root)) {
            return Err(format!("The workspace {} contains the server's data, so it is refused.", root.display()));
        }
        Ok(Self { dir: Dir::open_ambient_dir(&root, ambient_authority()).map_err(failed)?, root })
    }

    /// A file's one name: relative, with no link or `..` in it, and empty for the root. The file need not exist.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, String> {
        if path.len() > MAX_PATH_BYTES {
            return Err(format!("The path is longer than {MAX_PATH_BYTES} bytes."));
        }
        let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut resolved, mut pending, mut links) = (self.root.clone(), steps(Path::new(path)), 0);
        while let Some(step) = pending.pop() {
            if step == ".." {
                resolved.pop();
            } else if step != "." {
                resolved.push(step);
                if let Ok(target) = resolved.read_link() {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(format!("{path} leads through too many symbolic links."));
                    }
                    resolved.pop();
                    pending.extend(steps(&target));
                }
            }
        }
        let inside = resolved.strip_prefix(&self.root);
        inside.map(Path::to_owned).map_err(|_| format!("{path} is outside the workspace, {}.", self.root.display()))
    }

    /// Opens a regular file, and never waits on a FIFO or a device.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
        let file = self.dir.open_with(or_dot(path), OpenOptions::new().read(true).custom_flags(flags))?;
        match file.metadata()?.file_type() {
            kind if kind.is_file() => Ok(file),
            kind if kind.is_dir() => Err(io::Error::other("it is a folder; list it with glob_search")),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let content = read_start(&self.open_file(path)?)?;
        check_size(content.len())?;
        Ok(content)
    }

    /// Replaces or creates a file atomically and durably, with its folders.
    pub fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        check_size(content.len())?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        let missing = parent.ancestors().take_while(|folder| !self.dir.exists(or_dot(folder))).count();
        self.dir.create_dir_all(parent)?;
        let dir = self.dir.open_dir(or_dot(parent))?;
        let mut file = TempFile::new(&dir)?;
        if let Ok(old) = dir.metadata(name) {
            // Only root can give a file away. Anyone else becomes its owner, as with an editor.
            let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.replace(name)?;
        parent.ancestors().take(missing + 1).try_for_each(|folder| self.dir.open(or_dot(folder))?.sync_all())
    }
}

/// All of a file that is within the limit, and one byte more than the limit of any other.
pub(crate) fn read_start(file: &File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut start)?;
    Ok(start)
}

pub(crate) fn check_size(bytes: usize) -> io::Result<()> {
    if bytes > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("the limit for a file is {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(())
}

/// The system has no empty path: it calls the root `.`.
pub(crate) fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}
