//! Turns a prompt into an elicitation's form, and the filled form into the prompt's answer.

use actors::wire::{Answer, Answers, Ask, Decision, Prompt, Question, Remember};
use rmcp::ErrorData;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Map, Value, json};

use crate::text::visible;

pub enum Response {
    Decision(Decision),
    Answers(Answers),
}

pub fn id(prompt: &Prompt) -> &str {
    match &prompt.ask {
        Ask::Approval(approval) => &approval.request_id,
        Ask::Questions(asked) => &asked.request_id,
    }
}

/// Accepting an approval's form approves the call.
pub fn form(prompt: &Prompt) -> Result<ElicitRequestParams, ErrorData> {
    let (message, fields) = match &prompt.ask {
        Ask::Approval(call) => {
            let reach = call.prefix.as_ref().unwrap_or(&call.tool_name);
            let title = format!("Do not ask again for `{}`", visible(reach));
            let message = format!("asks to call {} with {}\n{}", call.tool_name, visible(&call.arguments), call.reason);
            (message, json!({"remember": {"type": "boolean", "title": title, "default": false}}))
        }
        Ask::Questions(asked) => {
            let texts: Vec<_> = asked.questions.iter().map(|each| visible(&each.question)).collect();
            let fields = asked.questions.iter().zip(1..).flat_map(|(question, number)| fields(question, number));
            (format!("asks: {}", texts.join("\n")), Value::Object(fields.collect()))
        }
    };
    let message = format!("Subagent #{} {message}", prompt.session_id);
    let form = json!({"mode": "form", "message": message, "requestedSchema": {"type": "object", "properties": fields}});
    serde_json::from_value(form).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

/// Several choices are a checkbox each, since older clients take no list. The user's own words are always possible.
fn fields(question: &Question, number: usize) -> Map<String, Value> {
    let (mut fields, mut words) = (Map::new(), question.question.as_str());
    if question.multi_select {
        for (option, place) in question.options.iter().zip(1..) {
            let field = json!({"type": "boolean", "title": option.label, "description": question.question});
            fields.insert(format!("q{number}_{place}"), field);
        }
    } else if !question.options.is_empty() {
        let labels: Vec<_> = question.options.iter().map(|option| &option.label).collect();
        fields.insert(format!("q{number}"), json!({"type": "string", "title": question.question, "enum": labels}));
    }
    if !fields.is_empty() {
        words = "Or in your own words";
    }
    fields.insert(format!("q{number}_text"), json!({"type": "string", "title": words}));
    fields
}

pub fn read(prompt: &Prompt, result: Result<ElicitResult, String>) -> Response {
    let filled = match result {
        Ok(ElicitResult { action: ElicitationAction::Accept, content, .. }) => content.unwrap_or_default(),
        Ok(_) => return refuse(prompt, "The user declined the request in the MCP client."),
        Err(cause) => return refuse(prompt, &format!("The MCP client could not ask its user: {cause:.500}")),
    };
    let request_id = id(prompt).into();
    let Ask::Questions(asked) = &prompt.ask else {
        let remember = filled["remember"].as_bool().map(Remember::Flag);
        return Response::Decision(Decision { request_id, approved: true, reason: None, remember });
    };
    let answer = |(question, number): (&Question, usize)| {
        let labels = question.options.iter().map(|option| &option.label).zip(1..);
        let chosen = labels.filter(|(label, place)| {
            filled[format!("q{number}")] == **label || filled[format!("q{number}_{place}")] == true
        });
        Answer {
            question: question.question.clone(),
            selected_labels: chosen.map(|(label, _)| label.clone()).collect(),
            custom_input: filled[format!("q{number}_text")].as_str().filter(|text| !text.is_empty()).map(Into::into),
        }
    };
    Response::Answers(Answers { request_id, answers: asked.questions.iter().zip(1..).map(answer).collect() })
}

pub fn refuse(prompt: &Prompt, reason: &str) -> Response {
    let request_id = id(prompt).into();
    let Ask::Questions(asked) = &prompt.ask else {
        return Response::Decision(Decision {
            request_id,
            approved: false,
            reason: Some(reason.into()),
            remember: None,
        });
    };
    let unanswered = |question: &Question| Answer {
        question: question.question.clone(),
        selected_labels: Vec::new(),
        custom_input: Some(format!("No answer. {reason}")),
    };
    Response::Answers(Answers { request_id, answers: asked.questions.iter().map(unanswered).collect() })
}
