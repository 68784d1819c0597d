//! One client's side of a session: the server's events go to the console, and what the user types to the server.

use std::collections::HashSet;
use std::io::{ErrorKind, IsTerminal, Write, stdout};
use std::process::ExitCode;
use std::rc::Rc;

use actors::Error;
use actors::wire::*;
use anyhow::{Context, Result};
use futures::future::{LocalBoxFuture, OptionFuture};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::transcript;
use crate::background::OwnServer;
use crate::prompt::Response;
use crate::remote::Socket;
use crate::terminal::{AnswerProgress, Console, EntryKind, Input, LogEntry, Prompts, Tree};
use crate::text;

/// Stands for the session until the first message makes one, so that looking in leaves nothing behind.
pub(super) const NO_SESSION: SessionId = SessionId(0);

pub struct Conversation {
    pub(super) server: Rc<OwnServer>,
    pub(super) console: Console,
    pub(super) wanted: NewSession,
    pub(super) session: Option<Session>,
    pub(super) tree: Tree,
    /// Absent before there is a session, and while the server is stopped.
    pub(super) socket: Option<Socket>,
    pub(super) prompts: Prompts,
    default_model: String,
    /// The user's messages that are in the log, but have no place in the history yet. Each means more work to come.
    pub(super) unplaced: HashSet<MessageId>,
    pub(super) last_logged: Option<MessageId>,
    /// Requests that can take a while, such as a stop. Events keep coming meanwhile.
    requests: FuturesUnordered<LocalBoxFuture<'static, Result<Vec<LogEntry>, Error>>>,
    pub(super) has_input_ended: bool,
    /// A message was refused, or a run ended without an answer.
    has_failed: bool,
}

impl Conversation {
    pub fn new(server: Rc<OwnServer>, console: Console, wanted: NewSession) -> Self {
        Self {
            server,
            console,
            wanted,
            session: None,
            tree: Tree::conversation(NO_SESSION),
            socket: None,
            prompts: Prompts::default(),
            default_model: String::new(),
            unplaced: HashSet::new(),
            last_logged: None,
            requests: FuturesUnordered::new(),
            has_input_ended: false,
            has_failed: false,
        }
    }

    /// Until the user leaves, or without a terminal until the input has ended and the tree is at rest.
    pub async fn run(&mut self, resumed: Option<SessionId>, message: Option<String>) -> Result<ExitCode> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        // Caught only where there is a terminal to restore, since catching it would undo `nohup`.
        let mut hangup = self.console.is_live().then(|| signal(SignalKind::hangup())).transpose()?;
        let conversation = async {
            self.begin(resumed, message).await?;
            while !self.is_over() {
                self.step().await?;
            }
            Ok(if self.has_failed && !self.console.is_live() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        };
        let signal = tokio::select! {
            code = conversation => return code,
            _ = interrupt.recv() => SignalKind::interrupt(),
            _ = terminate.recv() => SignalKind::terminate(),
            Some(_) = OptionFuture::from(hangup.as_mut().map(Signal::recv)) => SignalKind::hangup(),
        };
        Ok(crate::process::exit_code(signal))
    }

    /// Gives the terminal back, and returns how to come back.
    pub fn close(self) -> Option<String> {
        let resume = format!("midcourse --resume {}", self.session.as_ref()?.id);
        Some(match self.tree.is_busy() && self.socket.is_some() {
            true => format!("It goes on working in the background. To come back: {resume}"),
            false => format!("To come back: {resume}"),
        })
    }

    /// The prompt is drawn first, and takes keys while the server starts.
    async fn begin(&mut self, resumed: Option<SessionId>, message: Option<String>) -> Result<()> {
        self.present().await;
        let attachment = self.server.attach().await?;
        if let Some(notice) = &attachment.notice {
            self.warn("", notice);
        }
        match (resumed, attachment.model) {
            (Some(id), model) => {
                if let Err(error) = model {
                    self.warn("This terminal's model settings are not used", &error.to_string());
                }
                self.resume(id, self.wanted.permission_level).await?;
            }
            (None, model) => {
                let model = model.map_err(|error| anyhow::anyhow!("{error}\n`midcourse setup` sets up a model."))?;
                if model.is_scripted {
                    let why = if model.is_named { "This is" } else { "No model is named, so this is" };
                    self.warn(
                        "",
                        &format!("{why} the demo: a script, not a model. `midcourse setup` sets up a real one."),
                    );
                }
                self.default_model = model.name;
            }
        }
        match message {
            Some(message) => Ok(self.send(message).await?),
            None => Ok(()),
        }
    }

    fn is_over(&self) -> bool {
        let is_at_rest = !self.tree.is_busy() && self.unplaced.is_empty() && self.requests.is_empty();
        self.has_input_ended && (self.console.is_live() || is_at_rest)
    }

    async fn step(&mut self) -> Result<()> {
        self.present().await;
        tokio::select! {
            // Keys come first, so that one pressed before a prompt is read before the prompt is shown.
            biased;
            input = self.console.input() => self.take(input).await,
            Some(done) = self.requests.next() => self.log_result(done),
            Some(frame) = OptionFuture::from(self.socket.as_mut().map(Socket::next)) => match frame {
                Some(frame) => self.receive(frame)?,
                None => self.reconnect().await?,
            },
        }
        Ok(())
    }

    async fn present(&mut self) {
        self.console.set_status(self.status());
        while let Some((session, response)) = self.console.present(&self.tree, &mut self.prompts) {
            self.respond(session, response).await;
        }
    }

    fn status(&self) -> String {
        let (model, level, folder) = match &self.session {
            Some(session) => (&session.model_name, Some(session.permission_level), Some(&session.workspace)),
            None => (&self.default_model, self.wanted.permission_level, self.wanted.workspace.as_ref()),
        };
        let folder = folder.and_then(|folder| folder.rsplit('/').next()).unwrap_or_default();
        let watching = self.tree.watched.map(|child| format!("watching {}", self.tree.name(child))).unwrap_or_default();
        let parts = [&watching, model, text::level(level.unwrap_or(PermissionLevel::ReadWrite)), folder];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" · ")
    }

    async fn take(&mut self, input: Input) {
        match input {
            Input::Nothing => {}
            Input::End => self.has_input_ended = true,
            Input::Escape if self.tree.watched.is_some() => self.tree.watched = None,
            Input::Escape | Input::Interrupt if self.tree.is_busy() => self.stop_turn(),
            Input::Escape => {}
            Input::Interrupt => self.has_input_ended = true,
            Input::Message(line) if self.console.is_live() && super::commands::is_command(&line) => {
                self.console.log(LogEntry::new(EntryKind::UserMessage, "", &line));
                let done = self.run_command(&line).await;
                self.log_result(done.map(|()| Vec::new()));
            }
            Input::Message(message) => {
                if let Err(error) = self.send(message.clone()).await {
                    self.has_failed = true;
                    self.console.log(LogEntry::new(EntryKind::Failure, "Not sent", &error.to_string()));
                    self.console.give_back(message);
                }
            }
            Input::Answer(line) => match self.prompts.answer(&line) {
                AnswerProgress::NotUnderstood => self.console.give_back(line),
                progress => {
                    self.console.log(LogEntry::new(EntryKind::UserMessage, "", &line));
                    if let AnswerProgress::Complete(session, response) = progress {
                        self.respond(session, response).await;
                    }
                }
            },
        }
    }

    async fn send(&mut self, content: String) -> Result<(), Error> {
        let (remote, id) = self.open().await?;
        let message = NewMessage { content, event_id: None };
        let sent: Sent = remote.post(&format!("/sessions/{id}/messages"), &message).await?;
        self.log_user_message(sent.message_id, &message.content);
        Ok(())
    }

    /// An answer that is not stored leaves its prompt open, and a new subscription shows that again.
    async fn respond(&mut self, session: SessionId, response: Response) {
        let answered = async { self.server.remote().await?.respond(session, response).await }.await;
        match answered {
            Ok(Answered { accepted: true }) => {}
            Ok(_) => self.warn("", "That was answered elsewhere first."),
            Err(error) => {
                self.warn("Not answered", &error.to_string());
                self.subscribe(session).await;
            }
        }
    }

    pub(super) fn stop_turn(&mut self) {
        let (server, id) = (self.server.clone(), self.tree.id);
        self.request(async move {
            server.remote().await?.trigger::<Session>(&format!("/sessions/{id}/cancel")).await.map(|_| Vec::new())
        });
    }

    pub(super) fn request(&mut self, request: impl Future<Output = Result<Vec<LogEntry>, Error>> + 'static) {
        self.requests.push(request.boxed_local());
    }

    pub(super) async fn subscribe(&mut self, session: SessionId) {
        if let Some(socket) = &mut self.socket {
            socket.subscribe(session).await;
        }
    }

    fn receive(&mut self, ServerFrame { session_id, event }: ServerFrame) -> Result<()> {
        // Some events go to all of a user's connections.
        let is_ours = |id: &SessionId| *id == self.tree.id || self.tree.children.contains_key(id);
        let Some(session) = session_id.filter(is_ours) else { return Ok(()) };
        for entry in self.tree.apply(session, &event) {
            self.console.log(entry);
        }
        if self.prompts.apply(session, &event) {
            self.console.withdraw();
            let headline = format!("{} no longer asks", self.tree.name(session));
            self.console.log(LogEntry::new(EntryKind::Stopped, headline, ""));
        }
        if session == self.tree.id {
            self.receive_for_parent(event)?;
        }
        if !self.tree.is_busy() {
            self.tree.end_turn();
        }
        Ok(())
    }

    fn receive_for_parent(&mut self, event: Event) -> Result<()> {
        match event {
            Event::SessionUpdated { session } => self.session = Some(session),
            Event::SessionDeleted {} => {
                self.forget_session();
                self.warn("The session has been deleted", "Your next message starts another.");
            }
            Event::UserMessageSaved { queued: Some(message), .. } => {
                self.log_user_message(message.id, &message.content)
            }
            Event::MessageSaved { message } => {
                self.last_logged = Some(message.id);
                if message.role == Role::User {
                    self.log_user_message(message.id, &message.content);
                    self.unplaced.remove(&message.id);
                } else if self.print_if_answer(&message)? {
                    self.tree.held_reply.clear();
                }
                // Nothing has to be held back for standard output any more.
                for entry in self.tree.release_reply().into_iter().chain(transcript::compaction(&message)) {
                    self.console.log(entry);
                }
            }
            Event::SessionStatus { phase: Phase::Failed, error, .. } => {
                self.has_failed = true;
                self.console.log(LogEntry::new(EntryKind::Failure, "The run failed", &error.unwrap_or_default()));
            }
            Event::SessionStatus { phase: Phase::Cancelled, .. } => {
                self.has_failed = true;
                self.console.log(LogEntry::new(EntryKind::Stopped, "Stopped", ""));
            }
            _ => {}
        }
        Ok(())
    }

    /// Without a terminal, an answer goes to standard output, and a file or a pipe gets it as the model gave it.
    pub(super) fn print_if_answer(&self, message: &Message) -> Result<bool> {
        let is_answer = message.role == Role::Assistant && message.tool_calls.is_empty();
        if self.console.is_live() || !is_answer || message.metadata.contains_key("interrupted") {
            return Ok(false);
        }
        let answer = if stdout().is_terminal() { text::clean(&message.content) } else { message.content.clone() };
        // The next message continues one that was cut at the token limit.
        let is_cut = message.metadata.get("finishReason").is_some_and(|reason| reason == "length");
        let end = if is_cut || answer.is_empty() || answer.ends_with('\n') { "" } else { "\n" };
        match write!(stdout(), "{answer}{end}").and_then(|()| stdout().flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(true),
            printed => printed.map(|()| true).context("Cannot print the answer"),
        }
    }

    pub(super) fn log_user_message(&mut self, id: MessageId, content: &str) {
        if self.unplaced.insert(id) {
            self.console.log(LogEntry::new(EntryKind::UserMessage, "", content));
        }
    }

    fn log_result(&mut self, result: Result<Vec<LogEntry>, Error>) {
        for entry in result.unwrap_or_else(|error| vec![LogEntry::new(EntryKind::Failure, "", &error.to_string())]) {
            self.console.log(entry);
        }
    }

    pub(super) fn warn(&mut self, headline: &str, detail: &str) {
        self.console.log(LogEntry::new(EntryKind::Warning, headline, detail));
    }
}
