//! A workspace's folder, and the only way in which the file tools reach the disk.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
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
        self.follow_links(&expand_home(path)?, &path)?.ok_or_else(|| {
            // Small models make up absolute paths, and go on doing so unless they are shown a better one.
            let name = Path::new(path).file_name().filter(|name| self.dir.exists(name));
            let advice = name.map_or("Give a path relative to it.".into(), |name| {
                format!("If you mean the one in the workspace, call again with the path `{}`.", name.display())
            });
            format!("{} {advice}", self.outside(&path))
        })
    }

    /// The same for a path that was found on disk, where `~` is a name like any other.
    pub(crate) fn resolve_relative(&self, path: &Path) -> Result<PathBuf, String> {
        self.follow_links(path, &path.display())?.ok_or_else(|| self.outside(&path.display()))
    }

    fn outside(&self, given: &dyn Display) -> String {
        format!("{given} is outside the workspace, {}.", self.root.display())
    }

    /// Absent if the path leads outside.
    fn follow_links(&self, path: &Path, given: &dyn Display) -> Result<Option<PathBuf>, String> {
        let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut resolved, mut pending, mut links) = (self.root.clone(), steps(path), 0);
        while let Some(step) = pending.pop() {
            if step == ".." {
                resolved.pop();
            } else if step != "." {
                resolved.push(step);
                if let Ok(target) = resolved.read_link() {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(format!("{given} leads through too many symbolic links."));
                    }
                    resolved.pop();
                    pending.extend(steps(&target));
                }
            }
        }
        Ok(resolved.strip_prefix(&self.root).ok().map(Path::to_owned))
    }

    /// Opens a regular file, and never waits on a FIFO or a device.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        let file = self.dir.open_with(or_dot(path), &never_waiting())?;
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

    /// Replaces or creates a file atomically and durably, with its folders. It keeps its mode and its hard links.
    pub fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        check_size(content.len())?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        let missing = parent.ancestors().take_while(|folder| !self.dir.exists(or_dot(folder))).count();
        self.dir.create_dir_all(parent)?;
        let dir = self.dir.open_dir(or_dot(parent))?;
        match dir.symlink_metadata(name) {
            Ok(old) if old.is_file() && old.nlink() > 1 => replace_hard_linked(&dir, name, old.ino(), content)?,
            _ => replace_by_renaming(&dir, name, content)?,
        }
        for folder in parent.ancestors().take(missing + 1) {
            self.dir.open(or_dot(folder))?.sync_all()?;
        }
        Ok(())
    }
}

fn replace_by_renaming(dir: &Dir, name: &OsStr, content: &[u8]) -> io::Result<()> {
    let mut file = TempFile::new(dir)?;
    if let Ok(old) = dir.metadata(name) {
        // Only root can give a file away. Anyone else becomes its owner, as with an editor.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.replace(name)
}

/// A file's other names see only a write in place, which a crash can cut short. So a whole copy of the new content
/// stands under `name` meanwhile, and the file itself waits under a spare name.
fn replace_hard_linked(dir: &Dir, name: &OsStr, inode: u64, content: &[u8]) -> io::Result<()> {
    let file = dir.open_with(name, never_waiting().write(true))?;
    let old = read_start(&file)?;
    check_size(old.len())?;
    let file = file.into_std();
    let overwrite = |content: &[u8]| {
        file.write_all_at(content, 0)?;
        file.set_len(content.len() as u64)?;
        file.sync_all()
    };

    let spare = format!(".midcourse-link-{inode}");
    // A crash may have left one.
    let _ = dir.remove_file(&spare);
    dir.hard_link(name, dir, &spare)?;
    if let Err(error) = replace_by_renaming(dir, name, content) {
        return dir.remove_file(&spare).and(Err(error));
    }
    let written = dir.open(".").and_then(|folder| folder.sync_all()).and_then(|()| overwrite(content));
    if written.is_err() {
        overwrite(&old)?;
    }
    dir.rename(&spare, dir, name).and(written)
}

/// For reading, without waiting on a FIFO or a device.
fn never_waiting() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed());
    options
}

/// A leading `~` is the home folder, as in a shell.
pub fn expand_home(path: &str) -> Result<PathBuf, String> {
    let Ok(rest) = Path::new(path).strip_prefix("~") else { return Ok(path.into()) };
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    home.map(|home| home.join(rest)).ok_or_else(|| format!("{path} is in the home folder, and there is none."))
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
