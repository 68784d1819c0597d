//! What clients ask of a tree. All of it passes through the parent.

use std::sync::Arc;

use entity::metadata::Metadata;
use entity::{MessageId, Role, SessionId, TaskId, message};
use protocol::Error;
use protocol::changes::Direction;
use protocol::content::Image;
use protocol::wire::grown::SessionPatchWithModel;
use protocol::wire::{self, Answered, ChangesQuery, Event, NewMessage, Sent, SessionPatch};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::Write;

use super::Parent;
use super::requests::{CallOptions, Caller};
use super::stop::AfterStop;
use super::worktrees::WorktreeAction;
use crate::journal::Effect;
use crate::session::child::ChildInput;
use crate::session::conversation::{Conversation, PromptAnswer, title_from};
use crate::session::step::{Responder, Step};
use crate::watch::Watcher;

pub(crate) enum Command {
    /// Only loads the tree, which resumes whatever it has to do.
    Wake,
    Send(NewMessage, Vec<Image>, Responder<Sent>),
    Tool {
        name: String,
        arguments: String,
        options: CallOptions,
        responder: Responder<Value>,
    },
    Cancel(Responder<wire::Session>),
    Delete(Responder<wire::Session>),
    Compact(Responder<wire::Session>),
    Update(SessionPatchWithModel, Responder<wire::Session>),
    /// Removes the remembered approval with this id, and answers with those that are left.
    ForgetApproval(i64, Responder<Vec<wire::RememberedApproval>>),
    /// Stores a new side task, unless the parent has been deleted meanwhile.
    Branch(Box<wire::Session>, Vec<Write>, Responder<wire::Session>),
    Changes(ChangesCommand, Responder<Value>),
    /// For the parent itself or for one of its children.
    ForSession(SessionId, SessionCommand),
}

/// What a client can do with the work that a tree has done.
#[derive(Serialize, Deserialize)]
pub(crate) enum ChangesCommand {
    List(ChangesQuery),
    RewindTask(TaskId, Direction),
    /// Since this message of the user's, or else the latest.
    RewindTurn(Option<MessageId>, Direction),
    Worktree(TaskId, WorktreeAction),
}

/// What a client can do on any session, a child included.
pub(crate) enum SessionCommand {
    Subscribe(Arc<Watcher>, Responder<()>),
    Answer(PromptAnswer, Responder<Answered>),
}

impl Command {
    pub fn refuse(self, error: Error) {
        match self {
            Self::Wake => {}
            Self::Send(.., responder) => responder.refuse(error),
            Self::Tool { responder, .. } | Self::Changes(_, responder) => responder.refuse(error),
            Self::Cancel(responder)
            | Self::Delete(responder)
            | Self::Compact(responder)
            | Self::Update(_, responder)
            | Self::Branch(.., responder) => {
                responder.refuse(error);
            }
            Self::ForgetApproval(_, responder) => responder.refuse(error),
            Self::ForSession(_, command) => command.refuse(error),
        }
    }
}

impl SessionCommand {
    fn watcher(&self) -> Option<Arc<Watcher>> {
        if let Self::Subscribe(watcher, _) = self { Some(watcher.clone()) } else { None }
    }

    pub fn serve(self, conversation: &mut Conversation, step: &mut Step) {
        match self {
            Self::Subscribe(watcher, responder) => {
                conversation.watch(watcher, step);
                step.respond(responder, Ok(()));
            }
            Self::Answer(reply, responder) => {
                let answered = conversation.answer(reply, step);
                step.respond(responder, answered);
            }
        }
    }

    pub fn refuse(self, error: Error) {
        match self {
            Self::Subscribe(_, responder) => responder.refuse(error),
            Self::Answer(_, responder) => responder.refuse(error),
        }
    }
}

impl Parent {
    pub(super) fn handle_command(&mut self, command: Command, step: &mut Step) {
        let id = self.conversation.row.id;
        match command {
            command if self.deleted => command.refuse(Error::no_session(id)),
            Command::Wake => {}
            Command::Send(message, images, responder) => self.take_message(message, images, responder, step),
            Command::Tool { name, arguments, options, responder } => {
                self.call_tool(Caller::Client(responder, options), &name, &arguments, step)
            }
            Command::Changes(command, responder) => self.handle_changes_command(command, responder, step),
            Command::Cancel(responder) => self.begin_stop(responder, AfterStop::Keep, step),
            Command::Delete(responder) => self.begin_stop(responder, AfterStop::Delete, step),
            Command::Compact(responder) if self.stop.is_some() => responder.refuse(super::stop::stopping()),
            Command::Compact(responder) => match self.conversation.begin_compaction(step) {
                Ok(()) => step.respond(responder, Ok(self.view())),
                Err(error) => responder.refuse(error),
            },
            Command::Update(update, responder) => {
                if let Some(model) = update.model_name
                    && let Err(error) = self.conversation.change_model(model)
                {
                    return responder.refuse(error);
                }
                self.update(update.patch, step);
                step.respond(responder, Ok(self.view()));
            }
            Command::ForgetApproval(rule, responder) => {
                let left = self.conversation.forget_approval(rule, step);
                step.respond(responder, left);
            }
            Command::Branch(side, writes, responder) => {
                step.writes.extend(writes);
                let event = Event::SideSessionCreated { side_session_id: side.id, title: side.title.clone() };
                step.effects.push(Effect::Emit { session: id, run: None, event: Box::new(event.into()) });
                step.respond(responder, Ok(*side));
            }
            Command::ForSession(session, command) if session == id => {
                let watcher = command.watcher();
                command.serve(&mut self.conversation, step);
                if let Some(watcher) = watcher {
                    let progress = self.running().filter_map(|child| child.progress.published());
                    let catch_up = progress.map(|progress| Event::SubagentProgress(progress).into()).collect();
                    step.effects.push(Effect::Subscribe { watcher, session: id, run: None, catch_up });
                }
            }
            Command::ForSession(child, command) => self.send_to_child(child, ChildInput::Command(command)),
        }
    }

    pub(super) fn view(&self) -> wire::Session {
        wire::Session {
            permission_level: self.conversation.tree.policy().level,
            ..wire::Session::of(&self.conversation.row)
        }
    }

    /// Stores the message at once. It takes its place in the history just before the next model call.
    fn take_message(&mut self, message: NewMessage, images: Vec<Image>, responder: Responder<Sent>, step: &mut Step) {
        let NewMessage { content, event_id } = message;
        if let Err(reason) = self.conversation.check_inbox() {
            return responder.refuse(Error::Limit(reason));
        }
        if self.conversation.row.title.is_empty() {
            self.update(SessionPatch { title: Some(title_from(&content)), permission_level: None }, step);
        }
        let images = self.conversation.store_images(images, step);
        let metadata = Metadata { event_id: event_id.clone(), images, ..Metadata::default() };
        let metadata = (metadata != Metadata::default()).then_some(metadata);
        let row = message::Model { metadata, ..self.conversation.message(Role::User, content, step) };
        let must_wait = self.conversation.run().is_some() || self.stop.is_some() || self.is_rewinding_turn();
        let message_id = self.conversation.enqueue_message(row, must_wait, step);
        step.respond(responder, Ok(Sent { message_id }));
    }

    fn update(&mut self, patch: SessionPatch, step: &mut Step) {
        if let Some(level) = patch.permission_level {
            self.conversation.tree.change_policy(&mut step.writes, |policy| policy.set_level(level));
        }
        if let Some(title) = patch.title {
            self.conversation.row.title = title;
        }
        self.conversation.save(step);
        step.effects.push(Effect::Announce(Event::SessionUpdated { session: self.view() }.into()));
    }
}
