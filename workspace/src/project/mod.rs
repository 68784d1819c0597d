//! Reads what a session is told about its project, on the machine that has the workspace.

mod agent_files;
pub(crate) mod imports;
mod instructions;
mod reader;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use entity::agent::{Checkout, Environment};
use entity::warning::Warning;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use self::agent_files::{AgentFile, AgentFiles};
pub use self::instructions::{MAX_INSTRUCTION_BYTES, introduce};
use self::reader::Reader;
use crate::folder::Folder;
use crate::git::{Git, Repository};
use crate::tools::off_thread;

/// What a server asks an executor for, in a `tool_execute` frame. No model is offered it.
pub const TOOL_NAME: &str = "read_project";

/// The arguments of [`TOOL_NAME`].
#[derive(Default, Serialize, Deserialize)]
pub struct ProjectRequest {
    /// The executor's root. Nothing above it is read.
    pub root: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectFiles {
    /// Absent if the workspace could not be read.
    pub environment: Option<Box<Environment>>,
    /// Ready to be appended to a prompt. Empty if there are none.
    pub instructions: String,
    /// The instructions that were skipped or cut, each with the cause.
    pub warnings: Vec<Warning>,
    pub agents: AgentFiles,
}

/// A workspace, and how far above it a project's files are looked for.
pub struct ProjectFolder {
    /// The repository's root, or else the workspace.
    top: Folder,
    /// Where the workspace lies in `top`.
    subfolder: PathBuf,
    repository: Option<Repository>,
}

impl ProjectFolder {
    /// Blocks. Nothing above `root` is read, nor anything above a managed workspace.
    pub fn open(workspace: &Path, data_dir: Option<&Path>, root: Option<&Path>) -> Result<Self, String> {
        let workspace = Folder::open(workspace, None)?.root;
        let repository = Repository::of(&workspace, data_dir).ok();
        let top = repository.as_ref().map_or(&workspace, |repository| &repository.top);
        let top = root.filter(|root| root.starts_with(top) && workspace.starts_with(root)).unwrap_or(top);
        let subfolder = workspace.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        Ok(Self { top: Folder::open(top, None)?, subfolder, repository })
    }

    /// Blocks.
    pub fn agent_files(&self) -> AgentFiles {
        AgentFiles::of_project(&self.top, &self.subfolder)
    }

    /// Blocks. It runs no Git, so it leaves open whether there is uncommitted work.
    pub fn files(&self) -> ProjectFiles {
        let mut reader = Reader::new(&self.top);
        let instructions = instructions::read(&mut reader, &self.subfolder);
        if let Some(repository) = self.repository.as_ref().filter(|repository| repository.top != self.top.root) {
            let [root, top] = [&self.top.root, &repository.top].map(|path| path.display().to_string());
            reader.warnings.push(Warning::AboveRoot { root, top });
        }
        let checkout = |repository: &Repository| Checkout { branch: repository.branch(), has_uncommitted_work: None };
        let environment = Environment {
            folder: self.top.root.iter().chain(&self.subfolder).collect::<PathBuf>().display().to_string(),
            system: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
            shell: crate::command::shell().display().to_string(),
            checkout: self.repository.as_ref().map(checkout),
            sandbox: String::new(),
        };
        ProjectFiles {
            environment: Some(Box::new(environment)),
            instructions,
            warnings: reader.warnings,
            agents: self.agent_files(),
        }
    }
}

pub(crate) async fn read(
    workspace: PathBuf,
    data_dir: Option<Arc<Path>>,
    request: ProjectRequest,
    sandbox: String,
    git: &Git,
    cancel: &CancellationToken,
) -> Result<ProjectFiles, String> {
    let read = off_thread(move || {
        let project = ProjectFolder::open(&workspace, data_dir.as_deref(), request.root.as_deref())?;
        Ok((project.files(), project.repository))
    });
    let (mut files, repository) = read.await?;
    if let Some(environment) = &mut files.environment {
        environment.sandbox = sandbox;
        if let Some((checkout, repository)) = environment.checkout.as_mut().zip(repository) {
            checkout.has_uncommitted_work = git.has_uncommitted_work(&repository, cancel).await;
        }
    }
    Ok(files)
}
