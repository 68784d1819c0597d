//! One connection's side of the streaming protocol, without the socket.

use std::sync::Arc;

use protocol::text::shortened;
use protocol::wire::grown::{GrownFrame, NewMessageWithImages, PeerDetails};
use protocol::wire::{ClientFrame, Event, Peer, SessionId};
use protocol::{Error, ToolOutput};
use serde::Deserialize;

use super::{Client, root_of};
use crate::executors::Answer;
use crate::session::{Command, SessionCommand};
use crate::watch::{Frames, Watcher};

/// An error can quote the frame that caused it.
const MAX_ERROR_CHARS: usize = 1_000;

/// Takes a client's frames. What the server sends comes out of the `Frames` made with it.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # actors::run_if_reaper();
/// # use actors::{Config, Model, Models, Runtime};
/// # let data = tempfile::tempdir()?;
/// # actix::System::new().block_on(async {
/// # let runtime = Runtime::start(Config::new(data.path().into(), Models::new(Model::demo(), Vec::new()))).await?;
/// # let client = runtime.client(runtime.accounts().ensure_admin().await?);
/// use actors::wire::{Event, NewSession, Peer, ServerFrame};
/// use futures::StreamExt;
///
/// let session = client.create_session(NewSession::default()).await?;
/// let (connection, frames) = client.connect(Peer::default());
/// connection.receive(&format!(r#"{{"type": "subscribe", "sessionId": {}}}"#, session.id)).await;
///
/// let mut events = frames.map(|frame| serde_json::from_str::<ServerFrame>(&frame.unwrap()).unwrap().event);
/// assert!(matches!(events.next().await, Some(Event::Connected { .. })));
/// assert!(matches!(events.next().await, Some(Event::SessionSnapshot(_))));
/// # runtime.shutdown().await;
/// # Ok(())
/// # })
/// # }
/// ```
#[derive(Clone)]
pub struct Connection {
    client: Client,
    watcher: Arc<Watcher>,
}

impl Client {
    /// `connected` is the first frame.
    pub fn connect(&self, peer: Peer) -> (Connection, Frames) {
        self.connect_with(peer, PeerDetails::default())
    }

    /// The same for a connection that says more of itself.
    pub fn connect_with(&self, peer: Peer, details: PeerDetails) -> (Connection, Frames) {
        let services = self.services();
        let watcher = Watcher::new(self.user.id, services.limits.max_backlog_bytes);
        services.executors.join(&watcher, peer, details.tools_version);
        let frames = services.hub.join(&watcher);
        (Connection { client: self.clone().once(None), watcher }, frames)
    }
}

impl Connection {
    /// Carries out one frame. Await each before the next, to keep them in order.
    pub async fn receive(&self, text: &str) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Addressed {
            session_id: Option<SessionId>,
        }

        let session = || serde_json::from_str::<Addressed>(text).ok()?.session_id;
        if let Err(error) = self.carry_out(text).await {
            self.report(session(), &error);
        }
    }

    /// Sends an `error` frame that concerns no session.
    pub fn refuse(&self, message: String) {
        self.report(None, &Error::Invalid(message));
    }

    async fn carry_out(&self, text: &str) -> Result<(), Error> {
        let not_understood = |error| Error::Invalid(format!("The frame was not understood: {error}"));
        match serde_json::from_str(text).map_err(not_understood)? {
            GrownFrame::ToolOutput { request_id, output } => {
                self.answer(request_id, Answer::Finished(serde_json::from_value(output).map_err(not_understood)?))
            }
            GrownFrame::ApprovalResult { session_id, data } => {
                self.client.decide_with(session_id, data).await.map(drop)
            }
            GrownFrame::ToolProgress { request_id, progress } => self.answer(request_id, Answer::Progressed(progress)),
            GrownFrame::SendMessage { session_id, data } => self.send(session_id, data).await,
            GrownFrame::Released => self.carry_out_released(serde_json::from_str(text).map_err(not_understood)?).await,
        }
    }

    async fn carry_out_released(&self, frame: ClientFrame) -> Result<(), Error> {
        let hub = &self.client.services().hub;
        match frame {
            ClientFrame::Ping => self.watcher.send(Event::Pong {}.frame(None, None)),
            ClientFrame::Subscribe { session_id } => self.subscribe(session_id).await?,
            ClientFrame::Unsubscribe { session_id } => hub.unsubscribe(&self.watcher, session_id),
            ClientFrame::Cancel { session_id } => self.cancel(session_id).await?,
            ClientFrame::CreateSideSession { session_id, data } => {
                let side = self.client.branch(session_id, data).await?;
                if !hub.is_subscribed(&self.watcher, session_id) {
                    let created = Event::SideSessionCreated { side_session_id: side.id, title: side.title };
                    self.watcher.send(created.frame(Some(session_id), None));
                }
                hub.subscribe(&self.watcher, side.id, side.id);
                self.client.wake(side.id);
            }
            ClientFrame::ApprovalResult { session_id, data } => _ = self.client.decide(session_id, data).await?,
            ClientFrame::AskUserQuestionsResult { session_id, data } => {
                _ = self.client.answer(session_id, data).await?
            }
            ClientFrame::ToolResult { request_id, result, file_changes, seen } => {
                self.answer(
                    request_id,
                    Answer::Finished(ToolOutput { text: result, changes: file_changes, seen, ..ToolOutput::default() }),
                )?;
            }
            ClientFrame::ToolError { request_id, error } => {
                self.answer(request_id, Answer::Finished(ToolOutput::failure(error)))?
            }
            ClientFrame::ToolApproval { request_id, approved } => self.answer(request_id, Answer::Decided(approved))?,
            _ => return Err(Error::Invalid("This server does not take such a frame.".into())),
        }
        Ok(())
    }

    /// The same as a `subscribe` frame, but an error is returned and not sent.
    pub async fn subscribe(&self, id: SessionId) -> Result<(), Error> {
        let root = root_of(&self.client.readable(id).await?);
        self.client
            .route(root, None, |responder| {
                Command::ForSession(id, SessionCommand::Subscribe(self.watcher.clone(), responder))
            })
            .await
    }

    async fn send(&self, id: SessionId, message: NewMessageWithImages) -> Result<(), Error> {
        if !self.client.services().hub.is_subscribed(&self.watcher, id) {
            self.client.parent(id).await?;
            self.subscribe(id).await?;
        }
        let temp_event_id = message.message.event_id.clone();
        if let (sent, true) = self.client.send_once(id, message).await? {
            let again = Event::UserMessageSaved { message_id: sent.message_id, temp_event_id, queued: None };
            self.watcher.send(again.frame(Some(id), None));
        }
        Ok(())
    }

    /// Does not wait for the stop, which may need this very connection's answer to a `tool_cancel`.
    async fn cancel(&self, id: SessionId) -> Result<(), Error> {
        self.client.parent(id).await?;
        let (stopped, connection) = (self.client.route(id, None, Command::Cancel), self.clone());
        tokio::spawn(async move { stopped.await.inspect_err(|error| connection.report(Some(id), error)) });
        Ok(())
    }

    fn answer(&self, request_id: String, answer: Answer) -> Result<(), Error> {
        match self.client.services().executors.answer(&self.watcher, request_id, answer) {
            true => Ok(()),
            false => Err(Error::NotFound("This connection has no open call with that requestId.".into())),
        }
    }

    fn report(&self, session: Option<SessionId>, error: &Error) {
        self.watcher
            .send(Event::Error { message: shortened(&error.to_string(), MAX_ERROR_CHARS) }.frame(session, None));
    }
}
