//! The sandbox's own tree of folders: what it may use is mounted at its usual path, and the rest is absent.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, fstat};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags,
    UnmountFlags, fsconfig_create, fsconfig_set_string, fsmount, fsopen, mount, mount_bind, mount_change, move_mount,
    open_tree, unmount,
};
use rustix::process::{chdir, fchdir, pivot_root};

use super::files::open_without_links;
use super::layout::DEVICES;
use super::{Layout, checked};

/// Holds the home and what is mounted as `/tmp` and `/dev/shm`, so that one size limit covers them.
pub(super) const PRIVATE: &str = "/sandbox";
pub(super) const TERMINALS: &str = "/dev/pts";
pub(super) const TEMPORARY_FOLDERS: [(&str, &str); 3] = [("/tmp", "tmp"), ("/var/tmp", "var-tmp"), ("/dev/shm", "shm")];
/// Each costs memory that the size limit does not count.
const MAX_PRIVATE_FILES: u32 = 1 << 20;

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// What is mounted at a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mount {
    /// The host's file or folder, which stays writable within a writable one.
    Readable,
    /// The same, but never writable.
    ReadOnly,
    Writable,
    /// In place of something secret: an empty folder, or a file that cannot be opened.
    Hidden,
    /// An empty folder within a temporary one. Without it, a write beside the workspace would seem to work.
    Unwritable,
    /// This folder of [`PRIVATE`].
    Temporary(&'static str),
    Processes,
    Terminals,
}

pub(super) fn of_every_sandbox() -> impl Iterator<Item = (PathBuf, Mount)> {
    let temporary = TEMPORARY_FOLDERS.map(|(path, name)| (path, Mount::Temporary(name)));
    let devices = DEVICES.map(|device| (device, Mount::Readable));
    let others = [("/proc", Mount::Processes), (TERMINALS, Mount::Terminals)];
    temporary.into_iter().chain(devices).chain(others).map(|(path, mount)| (path.into(), mount))
}

/// The mounts that a layout needs.
pub(super) fn plan(layout: &Layout) -> BTreeMap<PathBuf, Mount> {
    let (policy, spec) = (&layout.policy, &layout.spec);
    let is_open = |path: &&PathBuf| !policy.data_dir.iter().any(|data_dir| path.starts_with(data_dir));
    let is_kept = |path: &Path| layout.kept_from_writes().any(|kept| path.starts_with(kept));
    let writable: Vec<_> = policy.write.iter().filter(is_open).filter(|path| !is_kept(path)).collect();

    // Of two entries for one path, the later counts.
    let mut wanted = BTreeMap::new();
    let mut want = |mount, paths: &mut dyn Iterator<Item = &Path>| {
        wanted.extend(paths.flat_map(below_root).map(|path| (path, mount)));
    };
    let outermost = || policy.data_dir.iter().chain([&spec.workspace]);
    want(Mount::Unwritable, &mut outermost().filter_map(|path| path.parent()).filter(|path| is_in_temporary(path)));
    let secrets = policy.secrets.iter().filter(|secret| !secret.starts_with(&spec.workspace));
    want(Mount::Hidden, &mut secrets.chain(&policy.data_dir).map(AsRef::as_ref));
    let settings: Vec<_> = layout.settings_above().collect();
    let readable = policy.read.iter().filter(is_open).chain(&settings).chain(&spec.extra_paths.read);
    want(Mount::Readable, &mut readable.filter(|path| !path.starts_with("/proc")).map(AsRef::as_ref));
    want(Mount::Writable, &mut writable.iter().map(AsRef::as_ref));
    let is_exposed = |kept: &&Path| **kept == spec.workspace || writable.iter().any(|folder| kept.starts_with(folder));
    want(Mount::ReadOnly, &mut layout.kept_from_writes().filter(is_exposed));
    let workspace = Some(&spec.workspace).filter(|_| !spec.read_only);
    want(Mount::Writable, &mut spec.extra_paths.write.iter().chain(workspace).map(AsRef::as_ref));
    let protected = programs_of_git(layout);
    want(Mount::ReadOnly, &mut protected.iter().map(AsRef::as_ref));
    for (path, mount) in of_every_sandbox() {
        wanted.entry(path).or_insert(mount);
    }
    without_needless(wanted)
}

/// A repository's `.git` is writable from a subfolder for the sake of commits, and not to plant a program there.
fn programs_of_git(layout: &Layout) -> Vec<PathBuf> {
    let outside = layout.spec.extra_paths.write.iter().filter(|folder| !folder.starts_with(&layout.spec.workspace));
    let repositories = outside.filter(|folder| folder.join("HEAD").is_file());
    repositories.flat_map(|folder| ["hooks", "config", "config.worktree"].map(|name| folder.join(name))).collect()
}

/// Nothing can be mounted over the root, so allowing it allows the folders that the sandbox has not of its own.
fn below_root(path: &Path) -> Vec<PathBuf> {
    if path.parent().is_some() {
        return vec![path.into()];
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let entries = entries.filter(|entry| !entry.is_symlink());
    entries.filter(|entry| !["/proc", "/dev", "/tmp", PRIVATE].iter().any(|own| entry == Path::new(own))).collect()
}

fn is_in_temporary(path: &Path) -> bool {
    path.parent().is_some_and(|parent| TEMPORARY_FOLDERS.iter().any(|(folder, _)| parent.starts_with(folder)))
}

/// Leaves out each mount that would change nothing, given the one above it.
fn without_needless(wanted: BTreeMap<PathBuf, Mount>) -> BTreeMap<PathBuf, Mount> {
    use Mount::{Hidden, Processes, ReadOnly, Readable, Temporary, Terminals, Unwritable, Writable};
    let mut needed = BTreeMap::new();
    for (path, mount) in wanted {
        let above = path.ancestors().find_map(|folder| needed.get(folder)).copied();
        let is_visible = matches!(above, Some(Readable | ReadOnly | Writable));
        let is_needed = match mount {
            Readable => !is_visible,
            ReadOnly => !matches!(above, Some(Readable | ReadOnly)),
            Writable => above != Some(Writable),
            Hidden => is_visible || matches!(above, Some(Temporary(_))),
            Unwritable => matches!(above, Some(Temporary(_))),
            Temporary(_) | Processes | Terminals => true,
        };
        if is_needed {
            needed.insert(path, mount);
        }
    }
    needed
}

/// The host's tree is let go before anything is attached, so no link that a command swaps in can lead back to it.
pub(super) fn replace_root(
    mounts: &BTreeMap<PathBuf, Mount>,
    links: &BTreeMap<PathBuf, PathBuf>,
    private_bytes: u64,
) -> io::Result<()> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let at = |path: &Path, error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    let detached = mounts.iter().map(|(path, mount)| detach(path, *mount).map_err(|error| at(path, error)));
    let detached: Vec<_> = detached.collect::<Result<_, _>>()?;

    let root = empty_folder()?;
    attach(&root, Path::new("/proc"))?;
    fchdir(&root)?;
    pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    chdir("/")?;

    make_private(private_bytes)?;
    for ((path, mount), tree) in mounts.iter().zip(&detached) {
        match (mount, tree) {
            (Mount::Temporary(name), _) => {
                fs::create_dir_all(path).and_then(|()| Ok(mount_bind(Path::new(PRIVATE).join(name), path)?))
            }
            (_, Some(tree)) => attach(tree, path),
            (_, None) => Ok(()),
        }
        .map_err(|error| at(path, error))?;
    }
    let device_links = DEVICE_LINKS.iter().map(|(link, target)| (Path::new(link), Path::new(target)));
    for (link, target) in links.iter().map(|(link, target)| (&**link, &**target)).chain(device_links) {
        // One in a mounted folder is the host's own.
        let above = link.ancestors().find_map(|folder| mounts.get(folder));
        if let (Some(parent), None | Some(Mount::Temporary(_) | Mount::Unwritable)) = (link.parent(), above) {
            let _ = fs::create_dir_all(parent).and_then(|()| symlink(target, link));
        }
    }

    // The empty folders had to stay writable for the mounts within them.
    let is_empty = |(mount, _): &(&Mount, _)| matches!(mount, Mount::Hidden | Mount::Unwritable);
    for tree in mounts.values().zip(&detached).filter(is_empty).filter_map(|(_, tree)| tree.as_ref()).chain([&root]) {
        set_attributes(tree, libc::MOUNT_ATTR_RDONLY, 0)?;
    }
    Ok(())
}

/// A mount that is attached nowhere yet. Absent for a path that is missing, or that has a link in it.
fn detach(path: &Path, mount: Mount) -> io::Result<Option<OwnedFd>> {
    let copy = |source: OwnedFd, attributes| {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let tree = open_tree(source, "", flags | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE)?;
        set_attributes(&tree, attributes | libc::MOUNT_ATTR_NOSUID, libc::AT_RECURSIVE).map(|()| tree)
    };
    let safe = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NOEXEC;
    let tree = match (mount, open_without_links(path)) {
        // Read-only, since root could change the mode of its files for the whole machine.
        (Mount::Processes, _) => {
            new_file_system("proc", &[], safe | MountAttrFlags::MOUNT_ATTR_NODEV | MountAttrFlags::MOUNT_ATTR_RDONLY)
        }
        (Mount::Terminals, _) => new_file_system("devpts", &[("ptmxmode", "666"), ("max", "256")], safe),
        (Mount::Temporary(_), _) | (_, None) => return Ok(None),
        (Mount::Readable | Mount::ReadOnly, Some(source)) => copy(source, libc::MOUNT_ATTR_RDONLY),
        (Mount::Writable, Some(source)) => copy(source, 0),
        (Mount::Hidden | Mount::Unwritable, Some(source)) if is_folder(&source)? => empty_folder(),
        (Mount::Hidden | Mount::Unwritable, Some(_)) => copy(File::open("/dev/null")?.into(), libc::MOUNT_ATTR_NODEV),
    };
    tree.map(Some)
}

fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    if !path.exists() {
        if is_folder(tree)? {
            fs::create_dir_all(path)?;
        } else {
            path.parent().map(fs::create_dir_all).transpose()?;
            File::create_new(path)?;
        }
    }
    Ok(move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

fn make_private(bytes: u64) -> io::Result<()> {
    let options = CString::new(format!("mode=755,size={bytes},nr_inodes={MAX_PRIVATE_FILES}"))?;
    fs::create_dir(PRIVATE)?;
    mount("tmpfs", PRIVATE, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, options.as_c_str())?;
    let names = TEMPORARY_FOLDERS.iter().map(|(_, name)| *name).chain(["home"]);
    names.map(|name| Path::new(PRIVATE).join(name)).try_for_each(fs::create_dir)
}

fn empty_folder() -> io::Result<OwnedFd> {
    new_file_system("tmpfs", &[("mode", "755")], MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV)
}

fn new_file_system(kind: &str, options: &[(&str, &str)], attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (name, value) in options {
        fsconfig_set_string(&context, *name, *value)?;
    }
    fsconfig_create(&context)?;
    Ok(fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?)
}

fn is_folder(file: impl AsFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fstat(file)?.st_mode) == FileType::Directory)
}

#[expect(unsafe_code, reason = "no safe wrapper has `mount_setattr`")]
fn set_attributes(tree: &OwnedFd, attr_set: u64, flags: i32) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (flags, size) = (flags | libc::AT_EMPTY_PATH, size_of_val(&attributes));
    // SAFETY: the path and the attributes outlive the call.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &raw const attributes, size)
    })?;
    Ok(())
}
