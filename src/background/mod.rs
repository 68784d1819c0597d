//! The server of the user's own data folder: found, or else started in the background, and given this client's settings.

mod process;

use std::path::PathBuf;

use actors::Error;
use actors::wire::{ModelInfo, Session, SessionId};
use anyhow::{Result, bail};
use reqwest::Method;
use tokio::sync::Mutex;

use crate::owner_api::{ClientEnvironment, ClientModels, ServerStatus, SessionEnvironment, SignInCode};
use crate::remote::Remote;
use crate::server_file::ServerFile;
use crate::settings::{Flags, Settings};
pub use process::stop;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct OwnServer {
    data_dir: PathBuf,
    environment: ClientEnvironment,
    attached: Mutex<Option<Attachment>>,
}

/// A server that is running, and knows this client's settings.
#[derive(Clone)]
pub struct Attachment {
    file: ServerFile,
    pub remote: Remote,
    /// The default model of this client's sessions, or why its model settings cannot be used.
    pub model: Result<DefaultModel, Error>,
    /// For the user, when the server is or was of another version.
    pub notice: Option<String>,
}

#[derive(Clone)]
pub struct DefaultModel {
    pub name: String,
    pub is_scripted: bool,
    /// False when the demo stands in for a model that nobody has chosen.
    pub is_named: bool,
}

impl DefaultModel {
    pub fn of(models: Vec<ModelInfo>, is_named: bool) -> Result<Self, Error> {
        let default = models.into_iter().find(|model| model.is_default);
        let default = default.ok_or_else(|| Error::Unavailable("The server has no default model.".into()))?;
        Ok(Self { name: default.name, is_scripted: default.scripted, is_named })
    }
}

impl OwnServer {
    pub fn new(settings: &Settings, flags: &Flags) -> Self {
        let environment = settings.client_environment(flags);
        Self { data_dir: settings.data_dir.clone(), environment, attached: Mutex::default() }
    }

    /// Starts nothing.
    pub fn running(&self) -> Option<Remote> {
        let file = ServerFile::find(&self.data_dir)?;
        Remote::new(&file.url, &file.owner_token).ok()
    }

    /// Starts the server if none runs. While the same one runs, this costs no request.
    pub async fn attach(&self) -> Result<Attachment, Error> {
        let mut attached = self.attached.lock().await;
        let found = ServerFile::find(&self.data_dir);
        if let Some(attachment) = attached.as_ref().filter(|attachment| Some(&attachment.file) == found.as_ref()) {
            return Ok(Attachment { notice: None, ..attachment.clone() });
        }
        let attachment = self.attach_anew().await.map_err(|error| Error::Unavailable(format!("{error:#}")))?;
        Ok(attached.insert(attachment).clone())
    }

    pub async fn remote(&self) -> Result<Remote, Error> {
        Ok(self.attach().await?.remote)
    }

    /// Gives the session this client's variables and models.
    pub async fn share_environment(&self, session: SessionId, resuming: bool) -> Result<Session, Error> {
        let body = SessionEnvironment { client: self.environment.clone(), resuming };
        self.remote().await?.send(Method::PUT, &format!("/sessions/{session}/environment"), &body, None).await
    }

    /// A link to the desktop that signs in once.
    pub async fn sign_in_link(&self, session: Option<SessionId>) -> Result<String, Error> {
        let remote = self.remote().await?;
        let SignInCode { code } = remote.trigger("/auth/sign-in-codes").await?;
        let session = session.map(|id| format!("&session={id}")).unwrap_or_default();
        Ok(format!("{}/#signin={code}{session}", remote.address))
    }

    /// Returns another link to print, since the browser uses up its own.
    pub async fn open_desktop(&self, session: Option<SessionId>) -> Result<String, Error> {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let program = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or(opener.into());
        let mut browser = tokio::process::Command::new(program);
        let null = std::process::Stdio::null;
        browser.arg(self.sign_in_link(session).await?).stdin(null()).stdout(null()).stderr(null()).process_group(0);
        // Where there is no browser, the printed link serves.
        _ = browser.spawn();
        self.sign_in_link(session).await
    }

    async fn attach_anew(&self) -> Result<Attachment> {
        let (file, notice) = self.find_or_start().await?;
        let remote = Remote::new(&file.url, &file.owner_token)?;
        let model = match remote.post("/clients", &self.environment).await {
            Ok(ClientModels { models, model_named }) => DefaultModel::of(models, model_named),
            Err(error @ Error::Invalid(_)) => Err(error),
            Err(error) => bail!(error),
        };
        Ok(Attachment { file, remote, model, notice })
    }

    async fn find_or_start(&self) -> Result<(ServerFile, Option<String>)> {
        let _lock = process::lock_start(&self.data_dir).await?;
        let mut notice = None;
        if let Some(file) = ServerFile::find(&self.data_dir) {
            let versions = format!("The server has version {}, and this command {VERSION}", file.version);
            match Remote::new(&file.url, &file.owner_token)?.get_promptly::<ServerStatus>("/server").await {
                Ok(_) if file.version == VERSION => return Ok((file, None)),
                Ok(status) if status.busy || !file.background => {
                    let notice = format!("{versions}. It is in use, so it stays until you run `midcourse stop`.");
                    return Ok((file, Some(notice)));
                }
                Ok(_) => {
                    process::stop(&self.data_dir, &file).await?;
                    notice = Some(format!("{versions}. It was idle, and has been replaced."));
                }
                Err(_) => process::until_exited(&self.data_dir, &file).await?,
            }
        }
        Ok((process::start(&self.data_dir, self.environment.config.as_deref()).await?, notice))
    }
}
