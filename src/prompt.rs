//! An approval or a question as any client of the command line words it, and the responses to one.

use actors::wire::{Answer, Answers, Approval, Ask, Decision, Scope};
use serde_json::Value;

use crate::text;

#[derive(Debug, PartialEq)]
pub enum Response {
    Decision(Decision),
    Answers(Answers),
    /// A denial that no user gave.
    Unattended {
        request_id: String,
        reason: String,
    },
}

impl Response {
    /// For a prompt that nobody can be asked.
    pub fn unattended(ask: &Ask, reason: &str) -> Self {
        let request_id = id(ask).clone();
        let Ask::Questions(asked) = ask else { return Self::Unattended { request_id, reason: reason.into() } };
        let answers = asked.questions.iter().map(|question| Answer {
            question: question.question.clone(),
            selected_labels: Vec::new(),
            custom_input: Some(reason.into()),
        });
        Self::Answers(Answers { request_id, answers: answers.collect() })
    }
}

pub fn id(ask: &Ask) -> &String {
    match ask {
        Ask::Approval(approval) => &approval.request_id,
        Ask::Questions(questions) => &questions.request_id,
    }
}

/// Every argument in full. Each line of a command or a change starts with a mark, so none can pass for ours.
pub fn describe(approval: &Approval) -> String {
    let mut lines = vec![text::one_line(&approval.reason)];
    let Ok(Value::Object(arguments)) = serde_json::from_str(&approval.arguments) else {
        return format!("{}\n{}", lines[0], approval.arguments);
    };
    let mut body = Vec::new();
    for (name, value) in &arguments {
        let (mark, text) = match (name.as_str(), value) {
            ("command", Value::String(text)) => ('$', text),
            ("old_string", Value::String(text)) => ('-', text),
            ("new_string" | "content", Value::String(text)) => ('+', text),
            _ => {
                lines.push(format!("{}: {value}", name.escape_debug()));
                continue;
            }
        };
        body.extend(text.split_terminator('\n').map(|line| format!("{mark} {line}")));
    }
    body.sort_by_key(|line| !line.starts_with('-'));
    lines.extend(body);
    lines.join("\n")
}

/// How far "remember" would reach. It is not offered where it would approve every command.
pub fn remembered(approval: &Approval) -> Option<(Scope, String)> {
    match &approval.prefix {
        Some(prefix) => Some((Scope::Prefix, format!("“{} …”", text::visible(prefix).replace('\n', "\\n")))),
        None if approval.tool_name == "shell" => None,
        None => Some((Scope::Tool, format!("every {}", text::one_line(&approval.tool_name)))),
    }
}
