//! What passes through a pipe: commands up to a tree's owner, and replies and events back down.

use std::sync::Arc;

use entity::{SessionId, UserId};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use protocol::Error;
use protocol::content::Image;
use protocol::wire::grown::SessionPatchWithModel;
use protocol::wire::{NewMessage, Session};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::Write;
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::claims::Claim;
use crate::executors::Answer;
use crate::session::{CallOptions, ChangesCommand, Command, PromptAnswer, Responder, SessionCommand};
use crate::watch::{Relayed, Watcher};

pub(super) type CommandResult = Result<Value, Error>;

/// From the node that a client is connected to.
#[derive(Serialize, Deserialize)]
pub(super) enum ToOwner {
    /// `key` is that of a request that may be repeated.
    Command {
        id: u64,
        root: SessionId,
        key: Option<String>,
        call: RemoteCommand,
    },
    /// The call's client has stopped waiting.
    Gone(u64),
    /// Asks the node to take a tree whose folder the sender lacks. The reply says whether it has the folder.
    Offer {
        id: u64,
        root: SessionId,
    },
    /// Nobody there watches the tree any more.
    Unwatch(SessionId),
    ExecutorJoined {
        watcher: Uuid,
        user: UserId,
        name: String,
        asks_itself: bool,
        #[serde(default)]
        tools_version: u32,
        root: Option<String>,
        beside: Vec<String>,
    },
    ExecutorLeft(Uuid),
    Answer {
        watcher: Uuid,
        request: String,
        answer: Answer,
    },
}

/// From the node that owns the tree.
#[derive(Serialize, Deserialize)]
pub(super) enum FromOwner {
    Result(u64, CommandResult),
    Relayed(Relayed),
}

/// A `Command` without its way back.
#[derive(Serialize, Deserialize)]
pub(super) enum RemoteCommand {
    Wake,
    Send(NewMessage, Vec<Image>),
    Tool { name: String, arguments: String, options: CallOptions },
    Cancel,
    Delete,
    Changes(ChangesCommand),
    Compact,
    Update(SessionPatchWithModel),
    ForgetApproval(i64),
    Branch(Box<Session>, Vec<Write>),
    Watch { session: SessionId, watcher: Uuid, user: UserId },
    Answer(SessionId, PromptAnswer),
}

/// The client's end of a command that has left for another node.
pub(super) struct RemoteCaller {
    pub key: Option<String>,
    /// Passes the reply on, and ends with `false` if the client goes first.
    pub waiting: LocalBoxFuture<'static, bool>,
}

impl RemoteCommand {
    pub fn of(command: Command, reply: oneshot::Receiver<CommandResult>) -> (Self, RemoteCaller) {
        match command {
            Command::Wake => (Self::Wake, RemoteCaller { key: None, waiting: async { true }.boxed_local() }),
            Command::Send(message, images, responder) => {
                (Self::Send(message, images), RemoteCaller::of(responder, reply))
            }
            Command::Tool { name, arguments, options, responder } => {
                (Self::Tool { name, arguments, options }, RemoteCaller::of(responder, reply))
            }
            Command::Cancel(responder) => (Self::Cancel, RemoteCaller::of(responder, reply)),
            Command::Changes(command, responder) => (Self::Changes(command), RemoteCaller::of(responder, reply)),
            Command::Delete(responder) => (Self::Delete, RemoteCaller::of(responder, reply)),
            Command::Compact(responder) => (Self::Compact, RemoteCaller::of(responder, reply)),
            Command::Update(patch, responder) => (Self::Update(patch), RemoteCaller::of(responder, reply)),
            Command::ForgetApproval(rule, responder) => {
                (Self::ForgetApproval(rule), RemoteCaller::of(responder, reply))
            }
            Command::Branch(side, writes, responder) => {
                (Self::Branch(side, writes), RemoteCaller::of(responder, reply))
            }
            Command::ForSession(session, SessionCommand::Subscribe(watcher, responder)) => {
                (Self::Watch { session, watcher: watcher.id, user: watcher.user }, RemoteCaller::of(responder, reply))
            }
            Command::ForSession(session, SessionCommand::Answer(answer, responder)) => {
                (Self::Answer(session, answer), RemoteCaller::of(responder, reply))
            }
        }
    }

    /// The command and its reply. Dropping the reply tells the tree that the client has gone.
    pub fn into_command(
        self,
        claim: Option<Claim>,
        stand_in: impl FnOnce(Uuid, UserId) -> Arc<Watcher>,
    ) -> (Command, LocalBoxFuture<'static, CommandResult>) {
        match self {
            Self::Wake => (Command::Wake, async { Ok(Value::Null) }.boxed_local()),
            Self::Send(message, images) => answered(claim, |responder| Command::Send(message, images, responder)),
            Self::Tool { name, arguments, options } => {
                answered(claim, |responder| Command::Tool { name, arguments, options, responder })
            }
            Self::Cancel => answered(claim, Command::Cancel),
            Self::Changes(command) => answered(claim, |responder| Command::Changes(command, responder)),
            Self::Delete => answered(claim, Command::Delete),
            Self::Compact => answered(claim, Command::Compact),
            Self::Update(patch) => answered(claim, |responder| Command::Update(patch, responder)),
            Self::ForgetApproval(rule) => answered(claim, |responder| Command::ForgetApproval(rule, responder)),
            Self::Branch(side, writes) => answered(claim, |responder| Command::Branch(side, writes, responder)),
            Self::Watch { session, watcher, user } => answered(claim, |responder| {
                Command::ForSession(session, SessionCommand::Subscribe(stand_in(watcher, user), responder))
            }),
            Self::Answer(session, answer) => {
                answered(claim, |responder| Command::ForSession(session, SessionCommand::Answer(answer, responder)))
            }
        }
    }
}

impl RemoteCaller {
    /// Gives up the claim, since the owner takes it again. Repeats meet there, whichever nodes they were sent to.
    fn of<T: DeserializeOwned + 'static>(responder: Responder<T>, reply: oneshot::Receiver<CommandResult>) -> Self {
        let (mut client, claim) = responder.into_parts();
        let waiting = async move {
            let reply = tokio::select! {
                reply = reply => reply.unwrap_or_else(|_| Err(cut_off())),
                () = client.closed() => return false,
            };
            _ = client.send(reply.and_then(|reply| serde_json::from_value(reply).map_err(|_| Error::reused_key())));
            true
        };
        Self { key: claim.map(|claim| claim.key.clone()), waiting: waiting.boxed_local() }
    }
}

fn answered<T: Serialize + 'static>(
    claim: Option<Claim>,
    command: impl FnOnce(Responder<T>) -> Command,
) -> (Command, LocalBoxFuture<'static, CommandResult>) {
    let (responder, reply) = Responder::new(claim);
    let reply = async { reply.await.unwrap_or_else(|_| Err(Error::interrupted())).map(|reply| json!(reply)) };
    (command(responder), reply.boxed_local())
}

fn cut_off() -> Error {
    Error::Unavailable("The node that has this session was lost before it answered. Try again.".into())
}
