//! The runtime as one user may use it. Every request is checked here, whatever protocol it came by.

mod approvals;
mod audit;
mod changes;
mod connection;
mod create;
mod images;
mod update;

mod withdraw;

use std::ops::ControlFlow;

use entity::{SessionType, session};
use futures::{FutureExt, Stream, TryStreamExt};
use protocol::Error;
use protocol::wire::grown::{DeletedSession, KeptWorktree, NewMessageWithImages};
use protocol::wire::*;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::claims::Claim;
use crate::runtime::Runtime;
use crate::services::Services;
use crate::session::{CallOptions, Command, PromptAnswer, ReplyLimit, Responder, Route, SessionCommand};
use crate::tools::{self, delegate, permission, subagent};

pub use connection::Connection;

const MAX_TITLE_CHARS: usize = 256;
const MAX_KEYWORD_CHARS: usize = 1_000;
const MAX_EVENT_ID_BYTES: usize = 256;

/// Acts as one user, on that user's sessions only.
///
/// A program can be the parent, through the five tools:
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # actors::run_if_reaper();
/// # use actors::{Config, Model, Models, Runtime};
/// # let data = tempfile::tempdir()?;
/// # actix::System::new().block_on(async {
/// # let runtime = Runtime::start(Config::new(data.path().into(), Models::new(Model::demo(), Vec::new()))).await?;
/// # let client = runtime.client(runtime.accounts().ensure_admin().await?);
/// use actors::wire::NewSession;
/// use serde_json::json;
///
/// let parent = client.create_session(NewSession::default()).await?.id;
/// let spawn = json!({"agent_type": "researcher", "task": "List the licences."});
/// let child = client.call_tool(parent, "spawn_subagent", spawn).await?;
/// let correction = json!({"child_session_id": child["child_session_id"], "task": "List the tests instead."});
/// let corrected = client.call_tool(parent, "subagent_followup", correction).await?;
/// assert_ne!(corrected["task_id"], child["task_id"]);
/// assert_eq!(client.executions(parent).await?.len(), 2);
/// # runtime.shutdown().await;
/// # Ok(())
/// # })
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    runtime: Runtime,
    user: User,
    key: Option<String>,
    is_steered_by_user: bool,
}

impl Runtime {
    /// Acts as this user, whom the caller has authenticated.
    pub fn client(&self, user: User) -> Client {
        Client { runtime: self.clone(), user, key: None, is_steered_by_user: false }
    }
}

impl Client {
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The same client, for a change that is to be made once per `key`. A repeat gets the first reply again.
    pub fn once(self, key: Option<String>) -> Self {
        Self { key, ..self }
    }

    /// The same client, whose calls of the five tools are the user's own, also where a program is the parent.
    pub fn steered_by_user(self) -> Self {
        Self { is_steered_by_user: true, ..self }
    }

    pub async fn sessions(&self, query: SessionQuery) -> Result<Vec<Session>, Error> {
        self.runtime.health()?;
        if query.keyword.as_ref().is_some_and(|keyword| keyword.chars().count() > MAX_KEYWORD_CHARS) {
            return Err(Error::Invalid(format!("A keyword has at most {MAX_KEYWORD_CHARS} characters.")));
        }
        let before = match query.before {
            Some(id) => Some(self.owned(id).await?),
            None => None,
        };
        let sessions = self.services().store.sessions(self.user.id, &query, before).await?;
        Ok(sessions.into_iter().map(|session| self.with_model(session)).collect())
    }

    pub async fn session(&self, id: SessionId) -> Result<Session, Error> {
        let session = self.with_model(Session::of(&self.readable(id).await?));
        Ok(Session { tree_usage: Some(Usage::of(self.services().store.tree_usage(id).await?)), ..session })
    }

    pub async fn messages(&self, id: SessionId, query: MessageQuery) -> Result<MessagePage, Error> {
        self.readable(id).await?;
        self.message_page(id, &query).await
    }

    pub async fn subagents(&self, id: SessionId) -> Result<Vec<Subagent>, Error> {
        self.readable(id).await?;
        Ok(self.services().store.subagents(id).await?)
    }

    pub async fn side_tasks(&self, id: SessionId) -> Result<Vec<SideTask>, Error> {
        self.readable(id).await?;
        Ok(self.services().store.side_tasks(id).await?)
    }

    /// The types as their files are now.
    pub async fn agent_types(&self, query: AgentTypeQuery) -> Result<Vec<AgentType>, Error> {
        let session = match (query.session_id, query.workspace) {
            (Some(id), _) => Some(self.readable(id).await?),
            (None, Some(path)) => {
                let workspace = Some(self.server_folder(&path).await?.display().to_string());
                let unsaved = NewSession { workspace, ..NewSession::default() };
                Some(unsaved.into_row(SessionId(0), self.user.id, chrono::Utc::now()))
            }
            (None, None) => None,
        };
        let types = self.services().agents.types(session.as_ref()).await;
        Ok(match session.filter(|_| types.lacks_project) {
            Some(row) => self.services().read_project(&row, &Default::default()).await.types.list(),
            None => types.list(),
        })
    }

    /// Reading them delivers nothing.
    pub async fn executions(&self, id: SessionId) -> Result<Vec<Execution>, Error> {
        Ok(self.execution_details(id).await?.into_iter().map(|details| details.execution).collect())
    }

    /// The same, with who steered each and what has become of its work.
    pub async fn execution_details(&self, id: SessionId) -> Result<Vec<grown::ExecutionDetails>, Error> {
        self.execution_pages(id).await?.try_concat().await
    }

    /// The same, in pages of about 4 MiB that are read as they are taken.
    #[doc(hidden)]
    pub async fn execution_pages(
        &self,
        id: SessionId,
    ) -> Result<impl Stream<Item = Result<Vec<grown::ExecutionDetails>, Error>> + use<>, Error> {
        self.readable(id).await?;
        Ok(self.services().store.clone().executions(id).map_err(Error::from))
    }

    /// The open prompts of the session and of its children.
    pub async fn prompts(&self, id: SessionId) -> Result<Vec<Prompt>, Error> {
        self.readable(id).await?;
        Ok(self.services().store.open_prompts(id).await?)
    }

    pub async fn update_session(&self, id: SessionId, patch: SessionPatch) -> Result<Session, Error> {
        self.update_session_and_model(id, patch.into()).await
    }

    /// Stops and removes the session, its children and its side tasks. Its workspace stays, as does unmerged work.
    pub async fn delete_session(&self, id: SessionId) -> Result<Session, Error> {
        self.delete_session_naming_kept(id).await.map(|deleted| deleted.session)
    }

    /// The same, with the worktrees that stay because their work is neither applied nor merged.
    pub async fn delete_session_naming_kept(&self, id: SessionId) -> Result<DeletedSession, Error> {
        self.runtime.health()?;
        let row = self.parent(id).await?;
        let (store, mut worktrees) = (&self.services().store, Vec::new());
        for side in store.side_tasks(id).await? {
            if let Some(side) = store.session(side.id).await? {
                worktrees.extend(store.worktrees(&side).await?);
            }
        }
        // Side tasks go first, so that a delete that is cut short can be repeated.
        self.delete_side_tasks(id).await?;
        worktrees.extend(store.worktrees(&row).await?);
        let mut deleted = DeletedSession::from(self.command::<Session>(id, Command::Delete).await?);
        self.delete_side_tasks(id).await?;
        for worktree in worktrees {
            if !self.services().runner.remove_worktree_if_applied(&worktree).await {
                deleted.kept_worktrees.push(KeptWorktree::from(&*worktree));
            }
        }
        Ok(deleted)
    }

    /// Starts a run, or joins the one that is running.
    pub async fn send(&self, id: SessionId, message: NewMessage) -> Result<Sent, Error> {
        self.send_with_images(id, message.into()).await
    }

    /// Returns once the session's run and its children have stopped. It is tried even while storage fails.
    pub async fn cancel(&self, id: SessionId) -> Result<Session, Error> {
        self.parent(id).await?;
        self.command(id, Command::Cancel).await
    }

    /// Calls one of the five tools as the parent. A wait that is dropped claims nothing.
    pub async fn call_tool(&self, id: SessionId, name: &str, arguments: Value) -> Result<Value, Error> {
        self.call_tool_limited(id, name, arguments, ReplyLimit::default()).await
    }

    /// The same, for a caller that would cut a reply whose JSON is over `max_bytes` (at least 4,096).
    ///
    /// A result that is cut has a `next_offset`, and the outcomes that do not fit stay undelivered.
    pub async fn call_tool_within(
        &self,
        id: SessionId,
        name: &str,
        arguments: Value,
        max_bytes: usize,
    ) -> Result<Value, Error> {
        if max_bytes < ReplyLimit::MIN_BYTES {
            return Err(Error::Invalid(format!("A reply needs at least {} bytes (maxBytes).", ReplyLimit::MIN_BYTES)));
        }
        self.call_tool_limited(id, name, arguments, ReplyLimit::bytes(max_bytes)).await
    }

    async fn call_tool_limited(
        &self,
        id: SessionId,
        name: &str,
        parsed: Value,
        limit: ReplyLimit,
    ) -> Result<Value, Error> {
        let arguments = parsed.to_string();
        // A wait can last for hours, and the parent drops the text as soon as it has read it.
        drop(parsed);
        if !subagent::find(name).is_ok_and(|tool| tool.is_tried_while_storage_fails()) {
            self.runtime.health()?;
        }
        self.parent(id).await?;
        let options = CallOptions { limit, is_users: self.is_steered_by_user };
        self.command(id, |responder| Command::Tool { name: name.into(), arguments, options, responder }).await
    }

    pub async fn decide(&self, id: SessionId, decision: Decision) -> Result<Answered, Error> {
        self.decide_with(id, decision.into()).await
    }

    /// The same as [`Client::decide`], for a denial that may not be the user's.
    pub async fn decide_with(&self, id: SessionId, details: grown::DecisionDetails) -> Result<Answered, Error> {
        if details.unattended && details.decision.approved {
            return Err(Error::Invalid("`unattended` goes only with a denial.".into()));
        }
        self.reply(id, PromptAnswer::Decision(details)).await
    }

    /// Those of the session's tree, oldest first.
    pub async fn remembered_approvals(&self, id: SessionId) -> Result<Vec<RememberedApproval>, Error> {
        let root = self.owned(root_of(&self.readable(id).await?)).await?;
        Ok(root.grants.0.iter().map(permission::remembered).collect())
    }

    /// Removes a remembered approval, and returns those that are left.
    pub async fn forget_approval(&self, id: SessionId, rule: i64) -> Result<Vec<RememberedApproval>, Error> {
        let root = root_of(&self.readable(id).await?);
        self.command(root, |responder| Command::ForgetApproval(rule, responder)).await
    }

    pub async fn answer(&self, id: SessionId, answers: Answers) -> Result<Answered, Error> {
        self.reply(id, PromptAnswer::Answers(answers)).await
    }

    async fn reply(&self, id: SessionId, reply: PromptAnswer) -> Result<Answered, Error> {
        self.check_size("answer", serde_json::json!(reply).to_string().len())?;
        let root = root_of(&self.readable(id).await?);
        self.command(root, |responder| Command::ForSession(id, SessionCommand::Answer(reply, responder))).await
    }

    /// Also says whether the message was a repeat.
    async fn send_once(&self, id: SessionId, message: NewMessageWithImages) -> Result<(Sent, bool), Error> {
        self.runtime.health()?;
        self.parent(id).await?;
        let (mut message, urls) = (message.message, message.images.unwrap_or_default());
        match urls.is_empty() {
            true => self.check_message(&message.content)?,
            false => self.check_size("message", message.content.len())?,
        }
        let images = images::from_data_urls(urls).await?;
        message.event_id = message.event_id.filter(|event_id| !event_id.is_empty());
        let key = match &message.event_id {
            Some(event_id) if event_id.len() > MAX_EVENT_ID_BYTES => {
                return Err(Error::Invalid(format!("An eventId has at most {MAX_EVENT_ID_BYTES} bytes.")));
            }
            Some(event_id) => Some(format!("event {id} {event_id}")),
            None => self.key.clone(),
        };
        match self.claim(key.as_deref(), id).await? {
            ControlFlow::Break(first) => Ok((first, true)),
            ControlFlow::Continue(claim) => {
                Ok((self.route(id, claim, |responder| Command::Send(message, images, responder)).await?, false))
            }
        }
    }

    async fn delete_side_tasks(&self, id: SessionId) -> Result<(), Error> {
        for side in self.services().store.side_tasks(id).await? {
            self.route(side.id, None, Command::Delete).await?;
        }
        Ok(())
    }

    async fn command<T: DeserializeOwned>(
        &self,
        root: SessionId,
        command: impl FnOnce(Responder<T>) -> Command,
    ) -> Result<T, Error> {
        match self.claim(self.key.as_deref(), root).await? {
            ControlFlow::Break(first) => Ok(first),
            ControlFlow::Continue(claim) => self.route(root, claim, command).await,
        }
    }

    /// Sends the command at once. It takes effect whether or not its reply is awaited.
    fn route<T, C>(
        &self,
        root: SessionId,
        claim: Option<Claim>,
        command: C,
    ) -> impl Future<Output = Result<T, Error>> + use<T, C>
    where
        C: FnOnce(Responder<T>) -> Command,
    {
        let (responder, reply) = Responder::new(claim);
        self.runtime.directory.do_send(Route(root, command(responder)));
        async { reply.await.unwrap_or_else(|_| Err(Error::interrupted())) }
    }

    /// The first reply if the request is a repeat, or else the right to carry it out.
    async fn claim<T: DeserializeOwned>(
        &self,
        key: Option<&str>,
        session: SessionId,
    ) -> Result<ControlFlow<T, Option<Claim>>, Error> {
        let Some(key) = key else { return Ok(ControlFlow::Continue(None)) };
        let mut turn = std::pin::pin!(self.services().claims.take(self.user.id, key, session));
        let claim = match turn.as_mut().now_or_never() {
            Some(claim) => claim,
            None => {
                // The earlier request may be a wait whose client has gone, which the parent drops at its next step.
                self.wake(session);
                turn.await
            }
        };
        let Some(first) = self.services().store.receipt(&claim.key).await? else {
            return Ok(ControlFlow::Continue(Some(claim)));
        };
        serde_json::from_value::<Result<T, Error>>(first).map_err(|_| Error::reused_key())?.map(ControlFlow::Break)
    }

    async fn message_page(&self, id: SessionId, query: &MessageQuery) -> Result<MessagePage, Error> {
        let mut page = self.services().store.page(id, query, tools::summarize).await?;
        delegate::summarize_by_results(&mut page.messages);
        Ok(page)
    }

    async fn readable(&self, id: SessionId) -> Result<session::Model, Error> {
        self.runtime.health()?;
        self.owned(id).await
    }

    async fn owned(&self, id: SessionId) -> Result<session::Model, Error> {
        match self.services().store.session(id).await? {
            Some(row) if row.user_id == self.user.id => Ok(row),
            Some(_) => Err(Error::Forbidden(format!("Session {id} belongs to another user."))),
            None => Err(Error::no_session(id)),
        }
    }

    async fn parent(&self, id: SessionId) -> Result<session::Model, Error> {
        let row = self.owned(id).await?;
        match root_of(&row) {
            root if root == id => Ok(row),
            root => Err(Error::Invalid(format!(
                "Session {id} is a subagent. It is steered through its parent, session {root}."
            ))),
        }
    }

    fn with_model(&self, session: Session) -> Session {
        Session { model_name: self.services().models.resolve(&session.model_name).into(), ..session }
    }

    fn check_level(&self, mode: ExecutionMode, level: Option<PermissionLevel>) -> Result<(), Error> {
        match (mode, level, self.user.is_admin) {
            (ExecutionMode::Cloud, Some(PermissionLevel::Full), false) => {
                Err(Error::Forbidden("Only an admin may use the permission level FULL on the server.".into()))
            }
            _ => Ok(()),
        }
    }

    fn check_message(&self, content: &str) -> Result<(), Error> {
        if content.trim().is_empty() {
            return Err(Error::Invalid("The message is empty.".into()));
        }
        self.check_size("message", content.len())
    }

    fn check_size(&self, what: &str, bytes: usize) -> Result<(), Error> {
        match self.services().limits.max_message_bytes {
            limit if bytes > limit => Err(Error::TooLarge(format!(
                "The {what} has {bytes} bytes, and the limit is {limit} (max_message_bytes)."
            ))),
            _ => Ok(()),
        }
    }

    fn services(&self) -> &Services {
        &self.runtime.services
    }
}

fn root_of(row: &session::Model) -> SessionId {
    row.parent_session_id.filter(|_| row.session_type == SessionType::Subagent).unwrap_or(row.id)
}

fn checked_title(title: String) -> Result<String, Error> {
    match title.chars().count() > MAX_TITLE_CHARS {
        true => Err(Error::Invalid(format!("A title has at most {MAX_TITLE_CHARS} characters."))),
        false => Ok(title.trim().into()),
    }
}
