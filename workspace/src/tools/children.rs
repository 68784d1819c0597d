//! What a search finds in one folder.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use rustix::fs::{AtFlags, Dir, FileType, OFlags, statat};

use super::Call;
use super::ignore_rules::IgnoreRules;
use crate::folder::or_dot;

pub(super) struct Entry {
    /// As the search came to it.
    pub path: PathBuf,
    /// Where it really is, if there is a link on the way.
    pub target: Option<PathBuf>,
    pub is_folder: bool,
    pub is_link: bool,
}

impl Entry {
    pub fn real_path(&self) -> &Path {
        self.target.as_ref().unwrap_or(&self.path)
    }
}

/// A folder's regular files and folders, and the links that lead to such, sorted by name.
pub(super) struct Children {
    pub searched: Vec<Entry>,
    pub ignored: Vec<Entry>,
    /// How many files were not `wanted`.
    pub unwanted: usize,
    /// Those that apply among them.
    pub rules: Option<IgnoreRules>,
}

impl Children {
    /// Without `rules`, nothing is ignored.
    pub fn of(
        call: &Call,
        folder: &Entry,
        mut rules: Option<IgnoreRules>,
        wanted: impl Fn(&Path) -> bool,
    ) -> io::Result<Self> {
        let names = list(call, folder.real_path())?;
        if names.iter().any(|(name, _)| name == ".gitignore") {
            rules = rules.map(|rules| rules.within(call, &folder.path, folder.real_path()));
        }
        let (mut searched, mut ignored, mut unwanted) = (Vec::new(), Vec::new(), 0);
        for (name, kind) in names {
            let (path, target) = (folder.path.join(&name), folder.target.as_ref().map(|target| target.join(&name)));
            let entry = Entry { path, target, is_folder: kind.is_dir(), is_link: kind.is_symlink() };
            let Some(entry) = (if entry.is_link { follow(call, entry) } else { Some(entry) }) else { continue };
            if !entry.is_folder && !wanted(&entry.path) {
                unwanted += 1;
            } else if rules.as_ref().is_some_and(|rules| rules.ignore(&call.folder.root, &entry.path, entry.is_folder))
            {
                ignored.push(entry);
            } else {
                searched.push(entry);
            }
        }
        Ok(Self { searched, ignored, unwanted, rules })
    }
}

/// cap-std's own listing opens each folder twice.
fn list(call: &Call, folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(OFlags::DIRECTORY.bits().cast_signed());
    let (mut dir, mut names) = (Dir::new(call.folder.dir.open_with(or_dot(folder), &options)?)?, Vec::new());
    while !call.cancel.is_cancelled()
        && let Some(entry) = dir.read().transpose()?
    {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            // Some file systems give no types in a listing.
            FileType::Unknown => statat(dir.fd()?, name, AtFlags::SYMLINK_NOFOLLOW)
                .map_or(FileType::Unknown, |found| FileType::from_raw_mode(found.st_mode)),
            kind => kind,
        };
        if (kind.is_file() || kind.is_dir() || kind.is_symlink()) && name != "." && name != ".." && name != ".git" {
            names.push((name.to_owned(), kind));
        }
    }
    names.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    Ok(names)
}

/// What a link leads to, unless that is outside the workspace or a folder that it lies in.
fn follow(call: &Call, link: Entry) -> Option<Entry> {
    let target = call.folder.resolve_relative(link.real_path()).ok()?;
    let kind = call.folder.dir.metadata(or_dot(&target)).ok()?;
    let leads_on = kind.is_file() || kind.is_dir() && !link.real_path().starts_with(&target);
    leads_on.then(|| Entry { target: Some(target), is_folder: kind.is_dir(), ..link })
}
