//! Follows one run: its events go to the console, and what the user types goes to the runtime.

use std::collections::HashSet;
use std::io::ErrorKind;

use actors::wire::grown::DecisionDetails;
use actors::wire::{Event, MessageId, NewMessage, Peer, Phase, ServerFrame, SessionId, Status};
use actors::{Client, Closed, Connection, Error, Frames};
use anyhow::{Context, Result, bail};
use bytestring::ByteString;
use futures::StreamExt;
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::signal::unix::SignalKind;
use tokio_util::sync::CancellationToken;

use super::exit::Exit;
use crate::prompt::Response;
use crate::terminal::{AnswerProgress, Console, EntryKind, Input, LogEntry, Prompts, Tree};

pub struct Follower {
    client: Client,
    /// Kept because dropping it would unsubscribe.
    connection: Connection,
    frames: Frames,
    console: Console,
    /// Where the frames are printed, with `--json`.
    json: Option<Stdout>,
    tree: Tree,
    prompts: Prompts,
    /// Messages that were sent, and whose event has not come. Each means that an end seen now is not the last.
    unseen: HashSet<MessageId>,
}

impl Follower {
    /// Subscribes, and then sends the task, so that no event of its run is missed.
    pub async fn start(
        client: Client,
        id: SessionId,
        console: Console,
        json: bool,
        task: Option<String>,
    ) -> Result<Self> {
        let (connection, frames) = client.connect(Peer::default());
        let (json, tree) = (json.then(tokio::io::stdout), Tree::new(id));
        let mut follower = Self {
            client,
            connection,
            frames,
            console,
            json,
            tree,
            prompts: Prompts::default(),
            unseen: HashSet::new(),
        };
        follower.subscribe().await?;
        if let Some(task) = task {
            follower.send(task).await?;
        }
        Ok(follower)
    }

    pub async fn follow(mut self, stopping: CancellationToken) -> Result<Exit> {
        let mut listening = true;
        loop {
            while let Some((session, response)) = self.console.present(&self.tree, &mut self.prompts) {
                self.respond(session, response).await?;
            }
            tokio::select! {
                // Keys come first, so that one pressed before a prompt is read before the prompt is shown.
                biased;
                () = stopping.cancelled(), if listening => {
                    listening = false;
                    self.console.log(LogEntry::new(EntryKind::Warning, "", "Stopping. Press Ctrl-C again to exit at once."));
                }
                input = self.console.input() => self.take(input, listening).await?,
                frame = self.frames.next() => match frame {
                    Some(Ok(frame)) => {
                        if let Some(exit) = self.receive(frame).await? {
                            return Ok(exit);
                        }
                    }
                    Some(Err(Closed::Shutdown)) => bail!("The runtime stopped. To continue: midcourse run --resume"),
                    Some(Err(_)) | None => self.reconnect().await?,
                },
            }
        }
    }

    /// A parent's snapshot leaves out its children, so those that run are subscribed to one by one.
    async fn subscribe(&mut self) -> Result<(), Error> {
        self.connection.subscribe(self.tree.id).await?;
        for execution in self.client.executions(self.tree.id).await? {
            let entry = self.tree.record(&execution);
            if execution.status == Status::Running {
                if let Some(entry) = entry {
                    self.console.log(entry);
                }
                self.connection.subscribe(execution.child_session_id).await?;
            }
        }
        Ok(())
    }

    async fn reconnect(&mut self) -> Result<()> {
        self.console.log(LogEntry::new(
            EntryKind::Warning,
            "",
            "Some events were missed. Catching up from a snapshot.",
        ));
        (self.connection, self.frames) = self.client.connect(Peer::default());
        self.unseen.clear();
        // Those that are still open are sent again.
        self.prompts = Prompts::default();
        self.console.withdraw();
        self.subscribe().await.context("Lost the run. `midcourse run --resume` continues it")
    }

    async fn receive(&mut self, frame: ByteString) -> Result<Option<Exit>> {
        match self.print(&frame).await {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                return Ok(Some(Exit::Signalled(SignalKind::pipe())));
            }
            printed => printed.context("Cannot print the events")?,
        }
        let ServerFrame { session_id, event } = serde_json::from_str(&frame)?;
        let session = session_id.unwrap_or(self.tree.id);
        for entry in self.tree.apply(session, &event) {
            self.console.log(entry);
        }
        if self.prompts.apply(session, &event) {
            self.console.withdraw();
            self.console.log(LogEntry::new(
                EntryKind::Stopped,
                format!("{} no longer asks", self.tree.name(session)),
                "",
            ));
        }
        if session != self.tree.id {
            return Ok(None);
        }
        let (phase, error) = match event {
            Event::SessionStatus { phase, error, .. } => (phase, error),
            Event::SessionSnapshot(snapshot) => (snapshot.phase, None),
            Event::UserMessageSaved { message_id, .. } => {
                self.unseen.remove(&message_id);
                return Ok(None);
            }
            // Only a subscription can be refused here, and without it no end would ever be seen.
            Event::Error { message } => bail!("Cannot follow the run: {message}"),
            _ => return Ok(None),
        };
        if matches!(phase, Phase::Running | Phase::WaitingApproval) || !self.unseen.is_empty() {
            return Ok(None);
        }
        if phase != Phase::Completed {
            if let Some(entry) = self.tree.release_reply() {
                self.console.log(entry);
            }
        } else if self.tree.parent.tokens.counted > 0 {
            self.console.log(LogEntry::new(EntryKind::Success, "parent completed", &self.tree.summary()));
        }
        Ok(Some(Exit::RunEnded(phase, error)))
    }

    async fn print(&mut self, frame: &str) -> std::io::Result<()> {
        let Some(stdout) = &mut self.json else { return Ok(()) };
        self.console.make_room();
        stdout.write_all(format!("{frame}\n").as_bytes()).await?;
        stdout.flush().await
    }

    async fn take(&mut self, input: Input, listening: bool) -> Result<()> {
        match input {
            Input::Nothing | Input::End | Input::Escape | Input::Interrupt => {}
            // It would start a new run behind the one that is being stopped.
            Input::Message(_) if !listening => {}
            Input::Message(message) => {
                if let Err(error) = self.send(message.clone()).await {
                    self.console.log(LogEntry::new(EntryKind::Warning, "Not sent", &error.to_string()));
                    self.console.give_back(message);
                }
            }
            Input::Answer(line) => match self.prompts.answer(&line) {
                AnswerProgress::NotUnderstood => self.console.give_back(line),
                typed => {
                    self.console.log(LogEntry::new(EntryKind::UserMessage, "", &line));
                    if let AnswerProgress::Complete(session, response) = typed {
                        self.respond(session, response).await?;
                    }
                }
            },
        }
        Ok(())
    }

    async fn send(&mut self, content: String) -> Result<(), Error> {
        let entry = LogEntry::new(EntryKind::UserMessage, "", &content);
        let sent = self.client.send(self.tree.id, NewMessage { content, event_id: None }).await?;
        self.unseen.insert(sent.message_id);
        for entry in self.tree.release_reply().into_iter().chain([entry]) {
            self.console.log(entry);
        }
        Ok(())
    }

    /// An answer that cannot be stored ends the command, since the run would wait for it for ever.
    async fn respond(&mut self, session: SessionId, response: Response) -> Result<()> {
        let answered = match response {
            Response::Decision(decision) => self.client.decide(session, decision).await,
            Response::Unattended { request_id, reason } => {
                self.client.decide_with(session, DecisionDetails::unattended(request_id, reason)).await
            }
            Response::Answers(answers) => self.client.answer(session, answers).await,
        };
        answered.map(drop).context("Cannot pass on the answer. `midcourse run --resume` asks again")
    }
}
