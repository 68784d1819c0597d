//! Turns what was read of a project and of the user's folders into agent types and the parts of a prompt.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use entity::warning::{Cause, Warning};
use entity::{ExecutionMode, session};
use llm::Models;
use parking_lot::Mutex;
use workspace::project::{AgentFile, AgentFiles, ProjectFiles, ProjectFolder};

use super::{AgentType, AgentTypes, codex_file, file};
use crate::config::Config;

const REMEMBERED_WARNINGS: usize = 4_096;

/// What a workspace and the configuration give a session.
pub(crate) struct Project {
    /// Without the agent files, which have become `types`.
    pub files: ProjectFiles,
    pub types: AgentTypes,
}

/// Where agent types come from.
pub(crate) struct ProjectLoader {
    folders: Vec<PathBuf>,
    data_dir: PathBuf,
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
            data_dir: config.data_dir.canonicalize().unwrap_or_else(|_| config.data_dir.clone()),
            chosen_models: config.agent_models.clone(),
            models: config.models.clone(),
            can_sandbox,
            logged: Mutex::default(),
        }
    }

    /// The session's types as far as this machine has their files. Without a session, those of every `CLOUD` one.
    pub async fn types(self: &Arc<Self>, session: Option<&session::Model>) -> AgentTypes {
        // A LOCAL workspace is on another machine, and the same path here is not the user's to read.
        let is_local = session.is_some_and(|row| row.execution_mode == ExecutionMode::Local);
        let workspace = session.filter(|_| !is_local).map(|row| PathBuf::from(&row.workspace));
        let read = move |loader: &Self| {
            let files = loader.open(workspace.as_deref()).map(|folder| folder.agent_files());
            loader.parse(files.unwrap_or_default(), loader.can_sandbox && !is_local)
        };
        AgentTypes { lacks_project: is_local, ..self.off_thread(read).await }
    }

    /// `files` were read where the session's workspace is.
    pub async fn project(self: &Arc<Self>, mode: ExecutionMode, mut files: ProjectFiles) -> Project {
        let mut agents = std::mem::take(&mut files.agents);
        agents.warnings.splice(..0, std::mem::take(&mut files.warnings));
        let sandboxed = self.can_sandbox && mode == ExecutionMode::Cloud;
        Project { files, types: self.off_thread(move |loader| loader.parse(agents, sandboxed)).await }
    }

    /// What a session in this workspace would be warned of. Blocks.
    pub fn warnings(&self, workspace: Option<&Path>) -> Vec<String> {
        let files = self.open(workspace).map(|folder| folder.files()).unwrap_or_default();
        files.warnings.iter().chain(&self.parse(files.agents, false).warnings).map(Warning::text).collect()
    }

    /// Adds the user's own files and the built-in types to a project's. Blocks.
    pub(super) fn parse(&self, project: AgentFiles, sandboxed: bool) -> AgentTypes {
        let users = AgentFiles::of_user(&self.folders);
        let (mut found, mut warnings) = (Vec::<AgentType>::new(), [project.warnings, users.warnings].concat());
        for folder in project.folders.into_iter().chain(users.folders) {
            let from_earlier_folders = found.len();
            for file in folder {
                let added = parse_file(&file, sandboxed).and_then(|agent| {
                    match found.iter().position(|other| other.is_named(agent.name())) {
                        Some(index) if index < from_earlier_folders => {}
                        Some(_) => return Err(Cause::NameTaken { name: agent.name().into() }),
                        None => found.push(agent),
                    }
                    Ok(())
                });
                warnings.extend(added.err().map(|cause| Warning::FileSkipped { path: file.path, cause }));
            }
        }

        let mut all = AgentTypes::built_in_where(sandboxed).all;
        all.retain(|built_in| !found.iter().any(|other| other.is_named(built_in.name())));
        all.extend(found);
        warnings.extend(self.choose_models(&mut all));
        AgentTypes { all, warnings, lacks_project: false }
    }

    /// Returns one warning for each model that is not configured, since many files name the same one.
    fn choose_models(&self, types: &mut [AgentType]) -> Vec<Warning> {
        let mut unknown = BTreeMap::<String, Vec<String>>::new();
        for agent in types {
            let chosen = self.chosen_models.iter().find(|(name, _)| agent.is_named(name)).map(|(_, model)| model);
            let Some(wanted) = chosen.cloned().or(agent.model.take()) else { continue };
            let names = || self.models.list().into_iter().map(|model| model.name);
            let exact = self.models.find(&wanted).map(|model| model.name.clone());
            agent.model = exact.or_else(|| names().find(|name| name.eq_ignore_ascii_case(&wanted)));
            if agent.model.is_none() {
                unknown.entry(wanted).or_default().push(agent.name().into());
            }
        }
        unknown.into_iter().map(|(model, types)| Warning::UnknownModel { model, types }).collect()
    }

    fn open(&self, workspace: Option<&Path>) -> Option<ProjectFolder> {
        ProjectFolder::open(workspace?, Some(&self.data_dir), None).ok()
    }

    async fn off_thread(self: &Arc<Self>, read: impl FnOnce(&Self) -> AgentTypes + Send + 'static) -> AgentTypes {
        let loader = self.clone();
        let types = tokio::task::spawn_blocking(move || read(&loader)).await.unwrap_or_else(|_| AgentTypes::built_in());
        let mut logged = self.logged.lock();
        if logged.len() > REMEMBERED_WARNINGS {
            logged.clear();
        }
        for warning in types.warnings.iter().map(Warning::text).filter(|warning| logged.insert(warning.clone())) {
            tracing::warn!("{warning}");
        }
        types
    }
}

fn parse_file(AgentFile { path, text }: &AgentFile, sandboxed: bool) -> Result<AgentType, Cause> {
    let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
    let is_toml = Path::new(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let mut agent = if is_toml { codex_file::parse(text, &stem) } else { file::parse(text, &stem) }?;
    if agent.definition.restrictions.read_only {
        agent.make_read_only(sandboxed);
    }
    Ok(agent)
}
