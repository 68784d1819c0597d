//! Approvals and questions: opening them, taking the first answer, and withdrawing them.

use entity::message::ToolCall;
use entity::prompt;
use protocol::wire::grown::DecisionDetails;
use protocol::wire::{
    Answered, Answers, Approval, ApprovalReason, Ask, Decision, Event, Questions, RememberedApproval,
};
use protocol::{Error, ToolOutput};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::Write;

use super::calls::State;
use super::{Conversation, Round};
use crate::session::step::Step;
use crate::tools::permission::{self, DeniedBy};
use crate::tools::{self, Kind};

const MAX_REMEMBERED: usize = 1_024;

/// A user's reply to a prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum PromptAnswer {
    Decision(DecisionDetails),
    Answers(Answers),
}

pub(super) struct OpenPrompt {
    pub ask: Ask,
    /// Absent when an executor's terminal is asking: that call was sent, so it does not outlive a restart.
    row: Option<prompt::Model>,
}

impl Conversation {
    pub(super) fn ask_questions(&mut self, index: usize, call: &ToolCall, step: &mut Step) -> Result<(), String> {
        let questions = tools::questions::parse(&call.arguments)?;
        let request_id = uuid::Uuid::new_v4().to_string();
        self.open_prompt(
            index,
            Ask::Questions(Questions { request_id, tool_call_id: call.id.clone(), questions }),
            step,
        );
        Ok(())
    }

    /// `in_terminal` is the id of the request with which an executor asks its own user.
    pub(super) fn ask_approval(
        &mut self,
        index: usize,
        call: &ToolCall,
        reason: ApprovalReason,
        in_terminal: Option<String>,
        step: &mut Step,
    ) {
        let approval = Approval {
            tool_call_id: call.id.clone(),
            tool_name: call.name.clone(),
            arguments: call.arguments.clone(),
            reason: if in_terminal.is_some() {
                format!("{reason} The terminal is asking.")
            } else {
                reason.to_string()
            },
            prefix: tools::effect(&call.name).and_then(|effect| permission::suggested_prefix(effect, call)),
            asked_in_terminal: in_terminal.is_some(),
            request_id: in_terminal.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
        };
        self.open_prompt(index, Ask::Approval(approval), step);
    }

    /// Only the first answer counts. A late one finds no open prompt, and changes nothing.
    pub fn answer(&mut self, reply: PromptAnswer, step: &mut Step) -> Result<Answered, Error> {
        let (request_id, approval) = match &reply {
            PromptAnswer::Decision(DecisionDetails { decision, .. }) => {
                (&decision.request_id, decision.approved.then_some(decision))
            }
            PromptAnswer::Answers(answers) => (&answers.request_id, None),
        };
        let Some((index, call, prompt)) = self.prompts().find(|(_, _, prompt)| prompt.ask.request_id() == request_id)
        else {
            return Ok(Answered { accepted: false });
        };
        match (&prompt.ask, &reply) {
            (Ask::Approval(approval), _) if approval.asked_in_terminal => {
                return Err(Error::Conflict(
                    "The executor's terminal is asking for this approval. Answer it there.".into(),
                ));
            }
            (Ask::Approval(_), PromptAnswer::Decision(_)) | (Ask::Questions(_), PromptAnswer::Answers(_)) => {}
            _ => return Err(Error::Invalid("An approval takes a decision, and questions take answers.".into())),
        }
        if let Some(decision) = approval {
            self.consent(call, decision, step)?;
        }
        self.close_prompt(index, Some(&reply), approval.is_some(), step);
        self.act_on(index, reply);
        Ok(Answered { accepted: true })
    }

    /// Removes one of the tree's remembered approvals, and returns the others.
    pub fn forget_approval(&self, id: i64, step: &mut Step) -> Result<Vec<RememberedApproval>, Error> {
        let mut listed: Vec<_> = self.tree.policy().grants.0.iter().map(permission::remembered).collect();
        let index = listed.iter().position(|each| each.id == id);
        let index = index.ok_or_else(|| Error::NotFound(format!("There is no remembered approval {id}.")))?;
        self.tree.change_policy(&mut step.writes, |policy| _ = policy.grants.0.remove(index));
        listed.remove(index);
        Ok(listed)
    }

    /// The executor's own user has decided, or the call has ended without our hearing of it.
    pub(super) fn decided_in_terminal(&mut self, index: usize, approved: bool, step: &mut Step) {
        self.close_prompt(index, None, approved, step);
    }

    pub(super) fn withdraw_prompts(&mut self, step: &mut Step) {
        for index in self.prompts().map(|(index, ..)| index).collect::<Vec<_>>() {
            self.close_prompt(index, None, false, step);
        }
    }

    /// Puts stored prompts back on their calls, under the same ids, and acts on answers that came before a crash.
    pub(super) fn restore_prompts(&mut self, rows: Vec<prompt::Model>) {
        for row in rows {
            let index = row.call_index as usize;
            if let Some(reply) = row.answer.clone().and_then(|answer| serde_json::from_value(answer).ok()) {
                self.act_on(index, reply);
            } else if let Ok(ask) = serde_json::from_value::<Ask>(row.request.clone())
                && let Some(open) = self.open_call(index).filter(|_| row.open)
            {
                let (activity, since) = (ask.activity(), row.created_at);
                open.state = State::Asking(Box::new(OpenPrompt { ask, row: Some(row) }));
                self.progress.set_activity(activity, since);
            }
        }
    }

    pub(super) fn prompts(&self) -> impl Iterator<Item = (usize, &ToolCall, &OpenPrompt)> {
        let (first, open) = match &self.round {
            Round::Calling(calls) => (calls.stored, calls.open()),
            _ => (0, &[][..]),
        };
        open.iter().zip(first..).filter_map(|(open, index)| match &open.state {
            State::Asking(prompt) => Some((index, &open.call, &**prompt)),
            _ => None,
        })
    }

    /// Checks that this user may approve the call, and remembers the approval if asked to.
    fn consent(&self, call: &ToolCall, decision: &Decision, step: &mut Step) -> Result<(), Error> {
        let check = match self.tools.find(&call.name) {
            Ok(Kind::Workspace(tool)) => self.check_permission(tool, call),
            Ok(Kind::Mcp(tool)) => self.check_mcp_permission(tool, call),
            _ => return Ok(()),
        };
        self.check_admin(&check).map_err(Error::Forbidden)?;
        if let Some(remember) = &decision.remember
            && let Some(grant) = check.grant(call, remember).map_err(Error::Invalid)?
            && !self.tree.policy().grants.0.contains(&grant)
        {
            if self.tree.policy().grants.0.len() >= MAX_REMEMBERED {
                return Err(Error::Limit(format!(
                    "A tree remembers at most {MAX_REMEMBERED} approvals. Remove one, or approve without `remember`."
                )));
            }
            self.tree.change_policy(&mut step.writes, |policy| policy.grants.0.push(grant));
        }
        Ok(())
    }

    fn act_on(&mut self, index: usize, reply: PromptAnswer) {
        let Some(open) = self.open_call(index) else { return };
        let output = match reply {
            PromptAnswer::Decision(details) if details.decision.approved => {
                (open.approved, open.state) = (true, State::Queued);
                return;
            }
            PromptAnswer::Decision(DecisionDetails { decision, unattended, .. }) => {
                permission::denial(if unattended { DeniedBy::Nobody } else { DeniedBy::User }, decision.reason)
            }
            PromptAnswer::Answers(Answers { answers, .. }) => {
                ToolOutput { text: json!({ "answers": answers }).to_string(), ..ToolOutput::default() }
            }
        };
        open.state = State::Done(output, Vec::new());
    }

    fn open_prompt(&mut self, index: usize, ask: Ask, step: &mut Step) {
        let Round::Calling(calls) = &mut self.round else { return };
        let in_terminal = matches!(&ask, Ask::Approval(approval) if approval.asked_in_terminal);
        let row = (!in_terminal).then(|| prompt::Model {
            request_id: ask.request_id().into(),
            session_id: self.row.id,
            message_id: calls.message,
            call_index: index as i64,
            request: json!(ask),
            answer: None,
            open: true,
            created_at: step.now,
        });
        step.writes.extend(row.clone().map(Write::Prompt));
        calls.all[index].state = State::Asking(Box::new(OpenPrompt { ask: ask.clone(), row }));
        self.progress.set_activity(ask.activity(), step.now);
        self.emit(ask.event(), step);
    }

    fn close_prompt(&mut self, index: usize, reply: Option<&PromptAnswer>, approved: bool, step: &mut Step) {
        let Some(open) = self.open_call(index).filter(|open| matches!(open.state, State::Asking(_))) else { return };
        let State::Asking(prompt) = std::mem::replace(&mut open.state, State::Working) else { return };
        let answer = reply.map(|reply| json!(reply));
        step.writes.extend(prompt.row.map(|row| Write::Prompt(prompt::Model { answer, open: false, ..row })));
        let event = match prompt.ask {
            Ask::Approval(Approval { request_id, .. }) => Event::ApprovalResolved { request_id, approved },
            Ask::Questions(Questions { request_id, .. }) => Event::AskUserQuestionsCancelled { request_id },
        };
        self.emit(event, step);
    }
}
