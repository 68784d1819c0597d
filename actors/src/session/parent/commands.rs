//! What clients ask of a tree. All of it passes through the parent.

use std::sync::Arc;

use entity::{Role, SessionId, message};
use protocol::Error;
use protocol::wire::{self, Answered, Event, NewMessage, Sent, SessionPatch};
use serde_json::{Value, json};
use store::Write;

use super::Parent;
use super::requests::Caller;
use super::stop::Afterwards;
use crate::session::child;
use crate::session::conversation::{Conversation, Reply, title_from};
use crate::session::step::{Effect, Responder, Step};
use crate::tools;
use crate::watch::Watcher;

pub(crate) enum Command {
    /// Only loads the tree, which resumes whatever it has to do.
    Wake,
    Send(NewMessage, Responder<Sent>),
    Tool {
        name: String,
        arguments: String,
        responder: Responder<Value>,
    },
    Cancel(Responder<wire::Session>),
    Delete(Responder<wire::Session>),
    Update(SessionPatch, Responder<wire::Session>),
    /// Stores a new side task, unless the parent has been deleted meanwhile.
    Branch(Box<wire::Session>, Vec<Write>, Responder<wire::Session>),
    /// For the parent itself or for one of its children.
    Visit(SessionId, Visit),
}

/// What a client can do on any session, a child included.
pub(crate) enum Visit {
    Watch(Arc<Watcher>, Responder<()>),
    Answer(Reply, Responder<Answered>),
}

impl Command {
    pub fn refuse(self, error: Error) {
        match self {
            Self::Wake => {}
            Self::Send(_, responder) => responder.refuse(error),
            Self::Tool { responder, .. } => responder.refuse(error),
            Self::Cancel(responder)
            | Self::Delete(responder)
            | Self::Update(_, responder)
            | Self::Branch(.., responder) => {
                responder.refuse(error);
            }
            Self::Visit(_, visit) => visit.refuse(error),
        }
    }
}

impl Visit {
    pub fn serve(self, talk: &mut Conversation, inbox: &[message::Model], step: &mut Step) {
        match self {
            Self::Watch(watcher, responder) => {
                talk.watch(watcher, inbox, step);
                step.respond(responder, Ok(()));
            }
            Self::Answer(reply, responder) => {
                let answered = talk.answer(reply, step);
                step.respond(responder, answered);
            }
        }
    }

    pub fn refuse(self, error: Error) {
        match self {
            Self::Watch(_, responder) => responder.refuse(error),
            Self::Answer(_, responder) => responder.refuse(error),
        }
    }
}

impl Parent {
    pub(super) fn obey(&mut self, command: Command, step: &mut Step) {
        let id = self.talk.row.id;
        match command {
            command if self.deleted => command.refuse(Error::no_session(id)),
            Command::Wake => {}
            Command::Send(message, responder) => self.take_message(message, responder, step),
            Command::Tool { name, arguments, responder } => {
                self.call_tool(Caller::Program(responder), &name, &arguments, step)
            }
            Command::Cancel(responder) => self.begin_stop(responder, Afterwards::Keep, step),
            Command::Delete(responder) => self.begin_stop(responder, Afterwards::Delete, step),
            Command::Update(patch, responder) => {
                self.update(patch, step);
                step.respond(responder, Ok(self.view()));
            }
            Command::Branch(side, writes, responder) => {
                step.writes.extend(writes);
                let event = Event::SideSessionCreated { side_session_id: side.id, title: side.title.clone() };
                step.effects.push(Effect::Emit { session: id, run: None, event: event.into() });
                step.respond(responder, Ok(*side));
            }
            Command::Visit(session, visit) if session == id => visit.serve(&mut self.talk, &self.inbox, step),
            Command::Visit(child, visit) => self.tell(child, child::Input::Visit(visit)),
        }
    }

    pub(super) fn view(&self) -> wire::Session {
        wire::Session { permission_level: self.talk.tree.policy().level, ..wire::Session::of(&self.talk.row) }
    }

    /// Stores the message at once. It takes its place in the history just before the next model call.
    fn take_message(&mut self, message: NewMessage, responder: Responder<Sent>, step: &mut Step) {
        let NewMessage { content, event_id } = message;
        let limit = self.talk.tree.limits.max_inbox;
        if self.inbox.len() >= limit {
            return responder
                .refuse(Error::Limit(format!("{limit} messages already wait for this session (max_inbox).")));
        }
        if self.talk.row.title.is_empty() {
            self.update(SessionPatch { title: Some(title_from(&content)), permission_level: None }, step);
        }
        let metadata = event_id.as_ref().map(|id| json!({ "eventId": id }));
        let row = message::Model { metadata, ..self.talk.message(Role::User, content, step) };
        let queued = (self.talk.run().is_some() || self.stop.is_some()).then(|| tools::message_view(&row, []));
        self.talk.emit(Event::UserMessageSaved { message_id: row.id, temp_event_id: event_id, queued }, step);
        step.respond(responder, Ok(Sent { message_id: row.id }));
        step.writes.push(Write::Message(Box::new(row.clone())));
        self.inbox.push(row);
    }

    fn update(&mut self, patch: SessionPatch, step: &mut Step) {
        if let Some(level) = patch.permission_level {
            self.talk.tree.change_policy(step, |policy| policy.level = level);
        }
        if let Some(title) = patch.title {
            self.talk.row.title = title;
        }
        self.talk.save(step);
        step.effects.push(Effect::Announce(Event::SessionUpdated { session: self.view() }.into()));
    }
}
