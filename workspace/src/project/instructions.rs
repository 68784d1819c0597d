//! Gathers a project's instructions, from the repository's root down to the workspace.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use entity::warning::{Cause, Warning};
use protocol::text::fair_share;

use super::imports;
use super::reader::{Reader, is_missing};
use crate::folder::expand_home;

/// For all the files together.
pub const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
const MAX_FILES: usize = 256;
/// In one file.
const MAX_IMPORTS: usize = 1_024;
const MAX_IMPORT_DEPTH: usize = 5;
/// How far a folder is searched for a name in another letter case.
const MAX_LISTED: usize = 2_048;

/// Of the names in one row, the first that has any text is read.
const FILES: [&[&str]; 4] =
    [&["AGENTS.override.md", "AGENTS.md"], &["CLAUDE.md"], &[".claude/CLAUDE.md"], &["CLAUDE.local.md"]];
const RULES: &str = ".claude/rules";

/// Ready to be appended to a prompt. `subfolder` is where the workspace lies in the reader's folder.
pub(super) fn read(reader: &mut Reader, subfolder: &Path) -> String {
    let mut gathered = Gathered { reader, files: Vec::new(), visited: HashSet::new() };
    for folder in subfolder.ancestors().collect::<Vec<_>>().into_iter().rev() {
        for names in FILES {
            for name in names {
                if gathered.in_any_case(&folder.join(name)).is_some_and(|path| gathered.add(&path, 0)) {
                    break;
                }
            }
        }
        for rule in gathered.reader.files_below(&folder.join(RULES), &["md"]) {
            gathered.add(&rule, 0);
        }
    }

    // The longest files are cut, so that the root's cannot crowd out the workspace's own.
    let Gathered { files, .. } = gathered;
    let share = fair_share(files.iter().map(|(_, text)| text.len()).collect(), MAX_INSTRUCTION_BYTES);
    let mut instructions = String::new();
    for (path, text) in files {
        if text.len() > share {
            let limit = MAX_INSTRUCTION_BYTES >> 10;
            reader.warn(&path, |path| Warning::InstructionsCut { path, bytes: share, limit });
        }
        instructions.extend(introduce(&seen_from(subfolder, &path).to_string_lossy(), &text, share));
    }
    instructions
}

/// Up to `limit` bytes of a file of instructions as part of a prompt, unless it is blank.
pub fn introduce(name: &str, text: &str, limit: usize) -> Option<String> {
    let cut = if text.len() > limit { "\n[Truncated: read the file for the rest.]" } else { "" };
    let text = text[..text.floor_char_boundary(limit)].trim();
    (!text.is_empty()).then(|| format!("\n\nThe project's instructions, from its {name}:\n\n{text}{cut}"))
}

struct Gathered<'a, 'b> {
    reader: &'a mut Reader<'b>,
    /// No text is here twice.
    files: Vec<(PathBuf, String)>,
    /// The real paths of the files that had text.
    visited: HashSet<PathBuf>,
}

impl Gathered<'_, '_> {
    /// Adds a file and what it imports. Returns whether it has any text.
    fn add(&mut self, path: &Path, depth: usize) -> bool {
        let read =
            self.reader.resolve(path).and_then(|real| Ok((self.reader.text(&real, MAX_INSTRUCTION_BYTES)?, real)));
        let (text, real) = match read {
            Ok((text, _)) if text.trim().is_empty() => return false,
            Ok((text, real)) => (text.trim().to_owned(), real),
            Err(cause) => {
                self.reader.skip(path, cause.into());
                return false;
            }
        };
        if self.visited.len() == MAX_FILES && !self.visited.contains(&real) {
            self.reader.skip(path, Cause::TooManyFiles { limit: MAX_FILES });
        } else if self.visited.insert(real.clone()) {
            let mut imports = imports::find(&text);
            if imports.len() > MAX_IMPORTS {
                imports.truncate(MAX_IMPORTS);
                self.reader.warn(path, |path| Warning::ImportsCut { path, limit: MAX_IMPORTS });
            }
            // The same text in another folder imports other files.
            if self.files.iter().all(|(_, other)| *other != text) {
                self.files.push((path.into(), text));
            }
            for import in imports {
                self.import(&real, &import, depth + 1);
            }
        }
        true
    }

    fn import(&mut self, from: &Path, written: &str, depth: usize) {
        let folder = from.parent().unwrap_or(from);
        let path = expand_home(written).ok().and_then(|path| self.reader.resolve(&folder.join(path)).ok());
        let cause = match path {
            Some(path) if self.visited.contains(&path) => return,
            Some(path) if self.reader.within.dir.is_file(&path) => {
                if depth <= MAX_IMPORT_DEPTH {
                    self.add(&path, depth);
                    return;
                }
                Cause::TooDeep { limit: MAX_IMPORT_DEPTH }
            }
            // `@alice` and `@types/node` are not meant as files.
            Some(_) if !written.to_lowercase().ends_with(".md") => return,
            Some(_) => Cause::NoSuchFile,
            None if Path::new(written).extension().is_none() => return,
            None => Cause::OutsideProject,
        };
        self.reader.warn(from, |path| Warning::ImportSkipped { path, import: written.into(), cause });
    }

    /// The path as it is spelled on disk, if there is such a file.
    fn in_any_case(&self, path: &Path) -> Option<PathBuf> {
        if !self.reader.within.dir.symlink_metadata(path).is_err_and(|error| is_missing(&error)) {
            return Some(path.into());
        }
        let entries = self.reader.entries(path.parent()?, MAX_LISTED).ok()?;
        entries.into_iter().find(|entry| entry.as_os_str().eq_ignore_ascii_case(path))
    }
}

/// A path as the tools of a session in `subfolder` would name it.
fn seen_from(subfolder: &Path, path: &Path) -> PathBuf {
    let shared = subfolder.iter().zip(path).take_while(|(one, other)| one == other).count();
    subfolder.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}
