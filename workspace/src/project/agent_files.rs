//! Collects the text of agent files. The server parses them, since only it knows its models and its sandbox.

use std::path::{Path, PathBuf};

use entity::warning::{Cause, Warning};
use serde::{Deserialize, Serialize};

use super::reader::Reader;
use crate::folder::Folder;

/// Each with the extension of its files, in order of precedence.
const FOLDERS: [(&str, &str); 3] = [(".midcourse/agents", "md"), (".claude/agents", "md"), (".codex/agents", "toml")];
const MAX_FILE_BYTES: usize = 256 << 10;
/// All the files of a project, which an executor sends in one frame.
const MAX_TOTAL_BYTES: usize = 4 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct AgentFiles {
    /// The files of each folder of agents, in order of precedence.
    pub folders: Vec<Vec<AgentFile>>,
    /// The files that were skipped, each with the cause.
    pub warnings: Vec<Warning>,
}

#[derive(Serialize, Deserialize)]
pub struct AgentFile {
    pub path: String,
    pub text: String,
}

impl AgentFiles {
    /// Blocks. The user's own links may lead anywhere.
    pub fn of_user(folders: &[PathBuf]) -> Self {
        let folders: Vec<_> = folders.iter().filter(|folder| folder.exists()).collect();
        let machine = folders.first().and_then(|_| Folder::open(Path::new("/"), None).ok());
        let Some(machine) = machine else { return Self::default() };
        Self::read(&machine, folders.into_iter().map(|folder| (folder.clone(), vec!["md", "toml"])))
    }

    /// From the workspace up to `top`.
    pub(super) fn of_project(top: &Folder, subfolder: &Path) -> Self {
        let in_folder = |folder: &Path| FOLDERS.map(|(agents, extension)| (folder.join(agents), vec![extension]));
        Self::read(top, subfolder.ancestors().flat_map(in_folder))
    }

    fn read<'a>(within: &Folder, folders: impl Iterator<Item = (PathBuf, Vec<&'a str>)>) -> Self {
        let (mut reader, mut found, mut room) = (Reader::new(within), Vec::new(), MAX_TOTAL_BYTES);
        for (folder, extensions) in folders {
            let mut files = Vec::new();
            for path in reader.files_below(&folder, &extensions) {
                if path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("README.md")) {
                    continue;
                }
                let cause = match reader.text(&path, MAX_FILE_BYTES) {
                    Ok(text) if text.len() > MAX_FILE_BYTES => Cause::FileTooLarge { limit: MAX_FILE_BYTES >> 10 },
                    Ok(text) if text.len() > room => Cause::FilesTooLarge { limit: MAX_TOTAL_BYTES >> 20 },
                    Ok(text) => {
                        room -= text.len();
                        files.push(AgentFile { path: within.root.join(path).display().to_string(), text });
                        continue;
                    }
                    Err(cause) => cause.into(),
                };
                reader.skip(&path, cause);
            }
            found.push(files);
        }
        Self { folders: found, warnings: reader.warnings }
    }
}
