//! Turns a prompt into an elicitation's form, and the filled form into the prompt's answer.

use actors::wire::{Answer, Answers, Ask, Decision, Prompt, Question, Remember};
use rmcp::ErrorData;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Map, Value, json};

use crate::prompt::{self, Response};
use crate::text::{one_line, visible};

const SUMMARY_BYTES: usize = 200;

/// Accepting an approval's form approves the call.
pub fn form(prompt: &Prompt) -> Result<ElicitRequestParams, ErrorData> {
    let (message, fields) = match &prompt.ask {
        Ask::Approval(call) => {
            let message = format!("asks to use {}. {}", call.tool_name, visible(&prompt::describe(call)));
            let remember = prompt::remembered(call).map(|(_, scope)| {
                let title = format!("Do not ask again for {scope}");
                ("remember".to_owned(), json!({"type": "boolean", "title": title, "default": false}))
            });
            // Codex can accept a form that has no field without showing it.
            let allow = ("allow".to_owned(), json!({"type": "boolean", "title": "Allow it", "default": true}));
            (message, Value::Object([remember.unwrap_or(allow)].into_iter().collect()))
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

/// An error says why there is no answer.
pub fn read(prompt: &Prompt, result: ElicitResult) -> Result<Response, String> {
    const DECLINED: &str = "The user declined the request in the MCP client.";
    let request_id = prompt::id(&prompt.ask).clone();
    let filled = match result.action {
        ElicitationAction::Accept => result.content.unwrap_or_default(),
        ElicitationAction::Decline => {
            return Ok(match Response::unattended(&prompt.ask, DECLINED) {
                Response::Unattended { request_id, reason } => {
                    Response::Decision(Decision { request_id, approved: false, reason: Some(reason), remember: None })
                }
                answers => answers,
            });
        }
        _ => return Err("the MCP client closed the request without an answer".into()),
    };
    let Ask::Questions(asked) = &prompt.ask else {
        let remember = filled["remember"].as_bool().map(Remember::Flag);
        return Ok(Response::Decision(Decision {
            request_id,
            approved: filled["allow"] != false,
            reason: None,
            remember,
        }));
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
    Ok(Response::Answers(Answers { request_id, answers: asked.questions.iter().zip(1..).map(answer).collect() }))
}

/// One line on what a child waits for.
pub fn summary(prompt: &Prompt) -> String {
    let whole = match &prompt.ask {
        Ask::Approval(call) => format!("An approval to use {}. {}", call.tool_name, prompt::describe(call)),
        Ask::Questions(asked) => {
            format!("An answer to: {}", Vec::from_iter(asked.questions.iter().map(|each| &*each.question)).join(" "))
        }
    };
    one_line(&whole[..whole.floor_char_boundary(SUMMARY_BYTES)])
}
