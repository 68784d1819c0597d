//! Taking a session up: making or resuming it, subscribing, and logging what happened while nobody watched.

use actors::Error;
use actors::wire::*;
use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use reqwest::Method;

use super::conversation::{Conversation, NO_SESSION};
use super::transcript;
use crate::remote::Remote;
use crate::terminal::{EntryKind, LogEntry, Prompts, Tree};

/// How many of the user's turns are shown on coming back.
const SHOWN_TURNS: u32 = 3;

impl Conversation {
    /// The server and the session, each of which is started if need be.
    pub(super) async fn open(&mut self) -> Result<(Remote, SessionId), Error> {
        let remote = self.server.remote().await?;
        if self.socket.is_none() {
            let session = match &self.session {
                Some(session) => self.server.share_environment(session.id, true).await?,
                None => {
                    let created: Session = remote.post("/sessions", &self.wanted).await?;
                    self.server.share_environment(created.id, false).await?
                }
            };
            self.follow(&remote, session).await?;
        }
        Ok((remote, self.tree.id))
    }

    pub(super) async fn resume(&mut self, id: SessionId, level: Option<PermissionLevel>) -> Result<(), Error> {
        let (attachment, path) = (self.server.attach().await?, format!("/sessions/{id}"));
        let mut session: Session = attachment.remote.get(&path).await?;
        if let (SessionType::Subagent, Some(parent)) = (session.session_type, session.parent_session_id) {
            return Err(Error::Invalid(format!("Session {id} is a subagent. Resume its parent, session {parent}.")));
        }
        if level.is_some() {
            let patch = SessionPatch { permission_level: level, ..SessionPatch::default() };
            session = attachment.remote.send(Method::PATCH, &path, &patch, None).await?;
        }
        if attachment.model.is_ok() {
            session = self.server.share_environment(id, true).await?;
        }
        self.forget_session();
        self.follow(&attachment.remote, session).await
    }

    /// The session goes on without this client.
    pub(super) fn forget_session(&mut self) {
        (self.session, self.socket, self.last_logged) = (None, None, None);
        (self.tree, self.prompts) = (Tree::conversation(NO_SESSION), Prompts::default());
        self.unplaced.clear();
        self.console.withdraw();
    }

    /// Subscribes, and logs what was stored before the snapshot.
    async fn follow(&mut self, remote: &Remote, session: Session) -> Result<(), Error> {
        let (id, mut socket) = (session.id, remote.open_socket().await?);
        socket.subscribe(id).await;
        let snapshot = loop {
            match socket.next().await.map(|frame| frame.event) {
                Some(Event::SessionSnapshot(snapshot)) => break snapshot,
                Some(Event::Error { message }) => return Err(Error::Unavailable(message)),
                Some(_) => {}
                None => return Err(Error::Unavailable("The server closed the connection.".into())),
            }
        };
        let mut tree = Tree::conversation(id);
        let tasks: Vec<Execution> = remote.get(&format!("/sessions/{id}/executions")).await?;
        let task_log = tree.replay(&tasks);
        for task in tasks.iter().filter(|task| task.status == Status::Running) {
            socket.subscribe(task.child_session_id).await;
        }
        let query = format!("roundLimit={SHOWN_TURNS}&upToMessageId={}", snapshot.last_message_id);
        let page: Option<MessagePage> = match snapshot.last_message_id {
            MessageId(0) => None,
            _ => Some(remote.get(&format!("/sessions/{id}/messages?{query}")).await?),
        };

        let (is_catching_up, inbox) = (self.session.is_some(), snapshot.inbox.clone());
        tree.apply(id, &Event::SessionSnapshot(snapshot));
        (self.session, self.socket, self.tree, self.prompts) = (Some(session), Some(socket), tree, Prompts::default());
        self.console.withdraw();
        if let Some(page) = page {
            self.log_stored(page, if is_catching_up { Vec::new() } else { task_log }, is_catching_up)?;
        }
        self.unplaced.retain(|id| inbox.iter().any(|message| message.id == *id));
        for message in inbox {
            self.log_user_message(message.id, &message.content);
        }
        if !self.tree.is_busy() {
            self.tree.end_turn();
        }
        Ok(())
    }

    /// What the children did meanwhile goes between the messages, by its time.
    fn log_stored(
        &mut self,
        page: MessagePage,
        task_log: Vec<(DateTime<Utc>, LogEntry)>,
        is_catching_up: bool,
    ) -> Result<(), Error> {
        let since = page.messages.first().map(|message| message.created_at);
        let mut task_log = task_log.into_iter().skip_while(|(time, _)| Some(*time) < since).peekable();
        let seen = page.messages.iter().position(|message| Some(message.id) == self.last_logged);
        if seen.is_none() && page.has_more {
            self.console.log(LogEntry::new(EntryKind::Step, "Earlier messages are in the desktop", "/open"));
        }
        for message in &page.messages[seen.map_or(0, |place| place + 1)..] {
            while let Some((_, entry)) = task_log.next_if(|(time, _)| *time < message.created_at) {
                self.console.log(entry);
            }
            self.last_logged = Some(message.id);
            let is_printed = is_catching_up
                && self.print_if_answer(message).map_err(|error| Error::Unavailable(error.to_string()))?;
            if !is_printed
                && !self.unplaced.remove(&message.id)
                && let Some(entry) = transcript::entry(&self.tree, self.tree.id, message)
            {
                self.console.log(entry);
            }
        }
        task_log.for_each(|(_, entry)| self.console.log(entry));
        Ok(())
    }

    /// Starts no server, or `midcourse stop` could never stop one.
    pub(super) async fn reconnect(&mut self) -> Result<()> {
        self.socket = None;
        if let (Some(remote), Some(session)) = (self.server.running(), self.session.clone())
            && self.follow(&remote, session).await.is_ok()
        {
            return Ok(());
        }
        if !self.console.is_live() {
            bail!("The server has stopped. Unfinished runs resume at its next start");
        }
        (self.tree, self.prompts) = (Tree::conversation(self.tree.id), Prompts::default());
        self.console.withdraw();
        self.warn(
            "The server has stopped",
            "Your next message or command starts it again, and unfinished runs resume.",
        );
        Ok(())
    }
}
