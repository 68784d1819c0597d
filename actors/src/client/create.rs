//! Creates sessions and side tasks, and decides where they work.

use std::ops::ControlFlow;
use std::path::PathBuf;

use chrono::{SubsecRound, Utc};
use entity::metadata::Metadata;
use entity::{Role, SessionType, agent, message, receipt, session};
use protocol::Error;
use protocol::wire::{Event, ExecutionMode, NewSession, NewSideTask, Session, SessionId};
use serde_json::json;
use store::Write;

use super::update::known_model;
use super::{Client, checked_title};
use crate::agents::AgentTypes;
use crate::session::{Command, Route, title_from, whole_rounds};

const MAX_INHERITED_MIB: i64 = 64;
const MAX_PATH_BYTES: usize = 4_096;

impl Client {
    pub async fn create_session(&self, new: NewSession) -> Result<Session, Error> {
        self.runtime.health()?;
        let services = self.services();
        let mode = new.execution_mode.unwrap_or_default();
        self.check_level(mode, new.permission_level)?;
        let title = checked_title(new.title.clone().unwrap_or_default())?;
        let model = known_model(&services.models, new.model_name.clone())?;
        if new.token_budget.is_some_and(|budget| budget < 0) {
            return Err(Error::Invalid("tokenBudget is negative.".into()));
        }

        let id = services.store.ids.session();
        let claim = match self.claim(self.key.as_deref(), id).await? {
            ControlFlow::Break(first) => return Ok(first),
            ControlFlow::Continue(claim) => claim,
        };
        let workspace = self.workspace(id, mode, new.workspace.clone().filter(|path| !path.is_empty())).await?;
        let row =
            session::Model { title, model, workspace, ..new.into_row(id, self.user.id, Utc::now().trunc_subsecs(6)) };
        let created = Session::of(&row);
        let mut definition = agent::Definition { is_provisional: true, ..AgentTypes::built_in().main_agent() };
        let warnings = services.mcp.equip(&mut definition).await;
        let agent = agent::Model { session_id: id, definition };
        let mut writes = vec![Write::Session(Box::new(row)), Write::Agent(agent)];
        for (warning, position) in warnings.into_iter().zip(0..) {
            let row =
                message::Model::new(services.store.ids.message(), id, Role::System, warning.text(), created.created_at);
            let (position, metadata) = (Some(position), Some(Metadata::from(warning)));
            writes.push(Write::Message(Box::new(message::Model { position, metadata, ..row })));
        }
        if let Some(claim) = &claim {
            let reply = json!(Ok::<_, Error>(&created));
            writes.push(Write::Receipt(receipt::Model { key: claim.key.clone(), session_id: id, reply }));
        }
        // In a task of its own, so that the claim lasts until the commit even if the client goes.
        let (store, hub, user) = (services.store.clone(), services.hub.clone(), self.user.id);
        let announcement = Event::SessionCreated { session: created.clone() }.frame(Some(id), None);
        let commit = tokio::spawn(async move {
            (store.commit(writes).await.inspect(|()| hub.announce(user, &announcement)), claim).0
        });
        let Err(error) = commit.await.unwrap_or_else(|_| Err(Error::interrupted())) else { return Ok(created) };
        // A new session has no owner at which repeats could meet, so another node may have stored its reply first.
        self.claim(self.key.as_deref(), id).await?.break_value().ok_or(error)
    }

    /// Starts a second conversation in the session's workspace.
    pub async fn create_side_task(&self, id: SessionId, new: NewSideTask) -> Result<Session, Error> {
        // In a task of its own, so that a side task that is stored also starts.
        let client = self.clone();
        let created = tokio::spawn(async move { client.branch(id, new).await.inspect(|side| client.wake(side.id)) });
        created.await.unwrap_or_else(|_| Err(Error::interrupted()))
    }

    /// Stores a side task with its first message in the inbox, where loading it, or recovery, finds it.
    pub(super) async fn branch(&self, id: SessionId, new: NewSideTask) -> Result<Session, Error> {
        self.runtime.health()?;
        let parent = self.parent(id).await?;
        if parent.session_type != SessionType::Normal {
            return Err(Error::Invalid("A side task has no side tasks of its own. Start one from its parent.".into()));
        }
        self.check_message(&new.content)?;

        let (store, now) = (&self.services().store, Utc::now().trunc_subsecs(6));
        let (ids, agent) = (&store.ids, store.agent(parent.id).await?);
        let row = parent.new_related(ids.session(), SessionType::SideTask, title_from(&new.content), now);
        let mut history = match new.inherit_context {
            Some(true) => store.whole_history(parent.id, MAX_INHERITED_MIB << 20).await?.ok_or_else(|| {
                Error::TooLarge(format!(
                    "This session has over {MAX_INHERITED_MIB} MiB of messages, too much to copy. Start the side task without its history."
                ))
            })?,
            _ => Vec::new(),
        };
        history.truncate(whole_rounds(&history));
        let copies = history.into_iter().map(|each| message::Model { id: ids.message(), session_id: row.id, ..each });
        let mut messages: Vec<_> = copies.collect();
        messages.push(message::Model::new(ids.message(), row.id, Role::User, new.content, now));

        let side = Box::new(Session::of(&row));
        let mut writes =
            vec![Write::Agent(agent::Model { session_id: row.id, definition: agent }), Write::Session(Box::new(row))];
        writes.extend(messages.into_iter().map(|message| Write::Message(Box::new(message))));
        self.command(id, |responder| Command::Branch(side, writes, responder)).await
    }

    pub(super) fn wake(&self, root: SessionId) {
        self.runtime.directory.do_send(Route(root, Command::Wake));
    }

    async fn workspace(&self, id: SessionId, mode: ExecutionMode, named: Option<String>) -> Result<String, Error> {
        let folder = match (mode, named) {
            (_, Some(path)) if path.len() > MAX_PATH_BYTES || path.contains('\0') => {
                return Err(Error::Invalid(format!("A workspace is a path of at most {MAX_PATH_BYTES} bytes.")));
            }
            (ExecutionMode::Local, path) => return Ok(path.unwrap_or_default()),
            (ExecutionMode::Cloud, Some(path)) => self.server_folder(&path).await?,
            (ExecutionMode::Cloud, None) => {
                let folder =
                    self.services().data_dir.join("workspaces").join(self.user.id.to_string()).join(id.to_string());
                let made = tokio::fs::create_dir_all(&folder).await;
                made.map(|()| folder)
                    .map_err(|error| Error::Unavailable(format!("The workspace cannot be made: {error}")))?
            }
        };
        folder
            .into_os_string()
            .into_string()
            .map_err(|_| Error::Invalid("The workspace's path is not valid UTF-8.".into()))
    }

    pub(super) async fn server_folder(&self, path: &str) -> Result<PathBuf, Error> {
        if !self.user.is_admin {
            return Err(Error::Forbidden(
                "Only an admin may name a folder on the server. Leave `workspace` out to get a new one.".into(),
            ));
        }
        let unusable =
            |cause: &dyn std::fmt::Display| Error::Invalid(format!("{path} cannot be a workspace: {cause}."));
        let folder = tokio::fs::canonicalize(workspace::expand_home(path).map_err(Error::Invalid)?)
            .await
            .map_err(|error| unusable(&error))?;
        let data_dir = &self.services().data_dir;
        if !folder.is_dir() {
            return Err(unusable(&"it is not a folder"));
        }
        if data_dir.starts_with(&folder) {
            return Err(unusable(&format_args!("it contains Midcourse's own data, in {}", data_dir.display())));
        }
        Ok(folder)
    }
}
