//! Finds a project's instructions and agent files on disk. All of it blocks.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use entity::{ExecutionMode, session};
use llm::Models;
use parking_lot::Mutex;
use workspace::Folder;

use super::{AgentType, AgentTypes, file};
use crate::config::Config;

pub(super) const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const WORKSPACE_FOLDERS: [&str; 2] = [".midcourse/agents", ".claude/agents"];
pub(super) const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
const MAX_AGENT_BYTES: usize = 256 << 10;
/// Files and subfolders in one folder of agents, at any depth.
const MAX_ENTRIES: usize = 512;
const REMEMBERED_WARNINGS: usize = 4_096;

/// What a workspace and the configuration give a session.
pub(crate) struct Project {
    /// Ready to be appended to a prompt. Empty if there are none.
    pub instructions: String,
    pub types: AgentTypes,
}

/// Where agent types come from.
pub(crate) struct ProjectLoader {
    folders: Vec<PathBuf>,
    chosen_models: BTreeMap<String, String>,
    models: Models,
    can_sandbox: bool,
    /// The files are read often, and each fault in them is logged once.
    logged: Mutex<HashSet<String>>,
}

impl ProjectLoader {
    pub fn new(config: &Config, can_sandbox: bool) -> Self {
        Self {
            folders: config.agent_folders.clone(),
            chosen_models: config.agent_models.clone(),
            models: config.models.clone(),
            can_sandbox,
            logged: Mutex::default(),
        }
    }

    /// What the session would start with now. Without one, what every `CLOUD` session has.
    pub fn project(self: &Arc<Self>, session: Option<&session::Model>) -> impl Future<Output = Project> + use<> {
        // A LOCAL workspace is on another machine, and the same path here is not the user's to read.
        let is_local = session.is_some_and(|row| row.execution_mode == ExecutionMode::Local);
        let (loader, workspace) =
            (self.clone(), session.filter(|_| !is_local).map(|row| PathBuf::from(&row.workspace)));
        async move {
            let read = tokio::task::spawn_blocking(move || {
                let project = loader.read(workspace.as_deref(), loader.can_sandbox && !is_local);
                loader.log(&project.types.warnings);
                project
            });
            read.await.unwrap_or_else(|_| Project { instructions: String::new(), types: AgentTypes::built_in() })
        }
    }

    pub fn read(&self, workspace: Option<&Path>, sandboxed: bool) -> Project {
        let mut reader = Reader::default();
        let mut instructions = None;
        if let Some(workspace) = workspace.and_then(|path| Folder::open(path, None).ok()) {
            instructions = INSTRUCTION_FILES.iter().find_map(|name| reader.instructions(&workspace, name));
            WORKSPACE_FOLDERS.iter().for_each(|folder| reader.agents(&workspace, Path::new(folder)));
        }
        // The user's own links may lead anywhere.
        for folder in self.folders.iter().filter(|folder| folder.exists()) {
            Folder::open(Path::new("/"), None).iter().for_each(|machine| reader.agents(machine, folder));
        }

        let Reader { found, warnings } = reader;
        let mut types = AgentTypes::built_in_where(sandboxed).all;
        types.retain(|built_in| !found.iter().any(|other| other.is_named(built_in.name())));
        types.extend(found);
        types.iter_mut().for_each(|agent| agent.model = self.model_of(agent));
        Project { instructions: instructions.unwrap_or_default(), types: AgentTypes { all: types, warnings } }
    }

    fn model_of(&self, agent: &AgentType) -> Option<String> {
        let chosen = self.chosen_models.iter().find(|(name, _)| agent.is_named(name)).map(|(_, model)| model);
        let wanted = chosen.or(agent.model.as_ref())?;
        let in_any_case =
            || self.models.list().into_iter().map(|model| model.name).find(|name| name.eq_ignore_ascii_case(wanted));
        self.models.find(wanted).map(|model| model.name.clone()).or_else(in_any_case)
    }

    fn log(&self, warnings: &[String]) {
        let mut logged = self.logged.lock();
        if logged.len() > REMEMBERED_WARNINGS {
            logged.clear();
        }
        warnings
            .iter()
            .filter(|warning| logged.insert((*warning).clone()))
            .for_each(|warning| tracing::warn!("{warning}"));
    }
}

#[derive(Default)]
struct Reader {
    /// Of several types with one name, the first that was found.
    found: Vec<AgentType>,
    warnings: Vec<String>,
}

impl Reader {
    fn instructions(&mut self, workspace: &Folder, name: &str) -> Option<String> {
        let path = Path::new(name);
        let text = match read_text(workspace, path, MAX_INSTRUCTION_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            read => read.map_err(|cause| self.warn(workspace, path, format!("is skipped: {cause}"))).ok()?,
        };
        if text.len() > MAX_INSTRUCTION_BYTES {
            self.warn(workspace, path, format!("is cut after its first {} KiB", MAX_INSTRUCTION_BYTES >> 10));
        }
        introduce(name, &text)
    }

    /// Reads a folder and its subfolders, in the order of their names.
    fn agents(&mut self, within: &Folder, folder: &Path) {
        let (mut pending, mut room, earlier) = (VecDeque::from([folder.to_owned()]), MAX_ENTRIES, self.found.len());
        while let Some(path) = pending.pop_front() {
            let is_agent = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
            let read = match is_agent {
                true => self.agent(within, &path, earlier),
                false => entries(within, &path, &mut room).map(|entries| pending.extend(entries)),
            };
            match read {
                Err(error) if !is_agent && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(cause) => self.warn(within, &path, format!("is skipped: {cause}")),
                Ok(()) => {}
            }
        }
        if room == 0 {
            self.warn(within, folder, format!("is read only up to {MAX_ENTRIES} files and folders"));
        }
    }

    /// The first `earlier` types come from folders that take precedence over this file's.
    fn agent(&mut self, within: &Folder, path: &Path, earlier: usize) -> io::Result<()> {
        let text = read_text(within, path, MAX_AGENT_BYTES)?;
        if text.len() > MAX_AGENT_BYTES {
            return Err(io::Error::other(format!("it is larger than {} KiB", MAX_AGENT_BYTES >> 10)));
        }
        let agent =
            file::parse(&text, &path.file_stem().unwrap_or_default().to_string_lossy()).map_err(io::Error::other)?;
        match self.found.iter().position(|other| other.is_named(agent.name())) {
            Some(index) if index < earlier => {}
            Some(_) => return Err(io::Error::other(format!("another file there has the name `{}`", agent.name()))),
            None => self.found.push(agent),
        }
        Ok(())
    }

    /// A file's name and content are not to be trusted with a terminal.
    fn warn(&mut self, within: &Folder, path: &Path, what: String) {
        let warning = format!("{} {}.", within.root.join(path).display(), what.trim_end_matches('.'));
        self.warnings.push(warning.replace(char::is_control, " "));
    }
}

/// A file of instructions as the end of a prompt, unless it is blank.
pub(super) fn introduce(name: &str, text: &str) -> Option<String> {
    let cut = if text.len() > MAX_INSTRUCTION_BYTES { "\n[Truncated: read the file for the rest.]" } else { "" };
    let text = text[..text.floor_char_boundary(MAX_INSTRUCTION_BYTES)].trim();
    (!text.is_empty()).then(|| format!("\n\nThe project's instructions, from its {name}:\n\n{text}{cut}"))
}

/// Leaves out hidden files, such as editors' and macOS's, and a README.
fn entries(within: &Folder, folder: &Path, room: &mut usize) -> io::Result<Vec<PathBuf>> {
    let listing = within.dir.read_dir(resolve(within, folder)?)?.flatten().take(*room).inspect(|_| *room -= 1);
    let names = listing.map(|entry| entry.file_name());
    let wanted =
        names.filter(|name| !name.as_encoded_bytes().starts_with(b".") && !name.eq_ignore_ascii_case("README.md"));
    let mut paths: Vec<_> = wanted.map(|name| folder.join(name)).collect();
    paths.sort();
    Ok(paths)
}

/// The file's text, or more than `limit` bytes of its start.
fn read_text(within: &Folder, path: &Path, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    let decoded = DecodeReaderBytesBuilder::new().build(within.open_file(&resolve(within, path)?)?);
    decoded.take(2 * limit as u64).read_to_end(&mut bytes)?;
    match bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()) {
        text if text.len() == bytes.len() || text.len() > limit => {
            Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', ""))
        }
        text => Err(io::Error::other(format!("line {} is not UTF-8 text", text.split('\n').count()))),
    }
}

fn resolve(within: &Folder, path: &Path) -> io::Result<PathBuf> {
    within.resolve(&path.to_string_lossy()).map_err(io::Error::other)
}
