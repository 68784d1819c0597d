//! The open approvals and questions: what each shows, and what a typed line means to it.

use std::collections::VecDeque;

use actors::wire::{Answer, Answers, Approval, Ask, Decision, Event, Prompt, Question, Remember, SessionId};

use super::log_entry::{EntryKind, LogEntry};
use crate::prompt::{Response, describe, id, remembered};
use crate::text;

/// The prompts in the order they came. Only the first is asked.
#[derive(Default)]
pub struct Prompts {
    open: VecDeque<Prompt>,
    /// The answers so far to the first prompt's questions.
    answers: Vec<Answer>,
    /// Whether the user has been shown what is asked now. Until then no line answers it.
    shown: bool,
}

/// What a typed line did.
#[derive(Debug, PartialEq)]
pub enum AnswerProgress {
    NotUnderstood,
    NextQuestion,
    Complete(SessionId, Response),
}

impl Prompts {
    /// Returns true if the event withdrew the prompt that the user is looking at.
    pub fn apply(&mut self, session_id: SessionId, event: &Event) -> bool {
        let ask = match event {
            Event::ApprovalRequest(approval) => Ask::Approval(approval.clone()),
            Event::AskUserQuestions(questions) => Ask::Questions(questions.clone()),
            Event::ApprovalResolved { request_id, .. } | Event::AskUserQuestionsCancelled { request_id } => {
                return self.retain(|open| id(&open.ask) != request_id);
            }
            _ => return false,
        };
        if self.open.iter().all(|open| id(&open.ask) != id(&ask)) {
            self.open.push_back(Prompt { session_id, ask });
        }
        false
    }

    /// Returns true if that dropped the prompt that the user is looking at.
    pub fn retain(&mut self, keep: impl Fn(&Prompt) -> bool) -> bool {
        let withdrawn = self.open.front().is_some_and(|first| !keep(first));
        self.open.retain(keep);
        if withdrawn {
            self.answers.clear();
        }
        withdrawn && std::mem::take(&mut self.shown)
    }

    pub fn is_asking(&self, session: SessionId) -> bool {
        self.open.iter().any(|open| open.session_id == session)
    }

    /// What is asked next, once.
    pub fn show(&mut self, name: impl Fn(SessionId) -> String) -> Option<LogEntry> {
        let first = self.open.front().filter(|_| !self.shown)?;
        self.shown = true;
        let who = name(first.session_id);
        let (headline, detail) = match &first.ask {
            Ask::Approval(approval) => (format!("{who} asks to use {}", approval.tool_name), describe(approval)),
            Ask::Questions(asked) => {
                let (done, all) = (self.answers.len(), asked.questions.len());
                let count = if all > 1 { format!(" ({} of {all})", done + 1) } else { String::new() };
                (format!("{who} asks{count}"), list_options(asked.questions.get(done)?))
            }
        };
        Some(LogEntry::new(EntryKind::Prompt, headline, &detail))
    }

    /// Who is asking and how to answer, while a prompt is shown.
    pub fn hint(&self) -> Option<(SessionId, String)> {
        let first = self.open.front().filter(|_| self.shown)?;
        let hint = match &first.ask {
            Ask::Approval(approval) => match remembered(approval) {
                Some((_, reach)) => format!("Allow? y yes · n [reason] no · r yes, and remember for {reach}"),
                None => "Allow? y yes · n [reason] no".into(),
            },
            Ask::Questions(asked) => match asked.questions.get(self.answers.len())? {
                question if question.options.is_empty() => "Type your answer".into(),
                question if question.multi_select => "Type one or more numbers, or your own answer".into(),
                _ => "Type a number, or your own answer".into(),
            },
        };
        Some((first.session_id, hint))
    }

    pub fn answer(&mut self, line: &str) -> AnswerProgress {
        let Some(first) = self.open.front().filter(|_| self.shown) else { return AnswerProgress::NotUnderstood };
        let response = match &first.ask {
            Ask::Approval(approval) => match decide(approval, line.trim()) {
                Some(decision) => Response::Decision(decision),
                None => return AnswerProgress::NotUnderstood,
            },
            Ask::Questions(asked) => {
                let question = asked.questions.get(self.answers.len());
                let Some(answer) = question.and_then(|question| choose(question, line.trim())) else {
                    return AnswerProgress::NotUnderstood;
                };
                self.answers.push(answer);
                if self.answers.len() < asked.questions.len() {
                    self.shown = false;
                    return AnswerProgress::NextQuestion;
                }
                let answers = std::mem::take(&mut self.answers);
                Response::Answers(Answers { request_id: asked.request_id.clone(), answers })
            }
        };
        let session = first.session_id;
        self.open.pop_front();
        self.shown = false;
        AnswerProgress::Complete(session, response)
    }

    /// Settles the next prompt where there is nobody to ask.
    pub fn dismiss(&mut self, name: impl Fn(SessionId) -> String) -> Option<(SessionId, Response, LogEntry)> {
        let Prompt { session_id, ask } = self.open.pop_front()?;
        let who = name(session_id);
        let (what, reason, detail) = match &ask {
            Ask::Approval(Approval { tool_name, .. }) => {
                let level =
                    if matches!(tool_name.as_str(), "write_file" | "edit_file") { "read-write" } else { "full" };
                let reason = format!("There is no terminal to ask in. To allow it, run with --permission {level}.");
                (format!("was denied {tool_name}"), reason.clone(), reason)
            }
            Ask::Questions(asked) => {
                const NOBODY: &str = "Nobody is there to answer: this run has no terminal. Use your own judgement.";
                let questions = Vec::from_iter(asked.questions.iter().map(|question| question.question.as_str()));
                ("asked, with nobody to answer".into(), NOBODY.into(), questions.join(" "))
            }
        };
        let entry = LogEntry::new(EntryKind::Warning, format!("{who} {what}"), &detail);
        Some((session_id, Response::unattended(&ask, &reason), entry))
    }
}

fn decide(approval: &Approval, line: &str) -> Option<Decision> {
    let (word, rest) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    let (approved, remember) = match (word.to_lowercase().as_str(), rest) {
        ("y" | "yes", "") => (true, None),
        ("r" | "remember" | "a" | "always", "") => (true, Some(Remember::Scope(remembered(approval)?.0))),
        ("n" | "no", _) => (false, None),
        _ => return None,
    };
    let reason = Some(rest.trim().to_string()).filter(|reason| !reason.is_empty());
    Some(Decision { request_id: approval.request_id.clone(), approved, reason, remember })
}

fn list_options(question: &Question) -> String {
    let options = question.options.iter().zip(1..).map(|(option, number)| {
        let separator = if option.description.is_empty() { "" } else { ": " };
        text::one_line(&format!("{number}. {}{separator}{}", option.label, option.description))
    });
    [text::clean(&question.question)].into_iter().chain(options).collect::<Vec<_>>().join("\n")
}

/// Numbers of options choose them. Anything else is the user's own answer.
fn choose(question: &Question, line: &str) -> Option<Answer> {
    let label = |word: &str| Some(question.options.get(word.parse::<usize>().ok()?.checked_sub(1)?)?.label.clone());
    let words = line.split([' ', ',', '，']).filter(|word| !word.is_empty());
    let (selected_labels, custom_input) = match words.map(label).collect::<Option<Vec<_>>>() {
        Some(labels) if labels.is_empty() || labels.len() > 1 && !question.multi_select => return None,
        Some(labels) => (labels, None),
        None => (Vec::new(), Some(line.into())),
    };
    Some(Answer { question: question.question.clone(), selected_labels, custom_input })
}

#[cfg(test)]
mod tests;
