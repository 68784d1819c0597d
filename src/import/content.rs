//! Reads what a Mao message holds: its text and images, its tool calls and its metadata.

use entity::Role;
use entity::message::{self, ToolCall, ToolCalls};
use entity::metadata::{DeliveredOutcome, MessageImage, Metadata};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::numbering::Numbering;
use super::row::{Reason, Row};
use super::survey::Outline;

pub const SHORT_COLUMNS: &[&str] = &["role", "tool_call_id", "created_at"];
pub const LONG_COLUMNS: &[&str] = &["content", "thinking_content", "tool_calls", "metadata"];
pub const OLD_TOOLS: [&str; 2] = ["delegate", "delegate_followup"];
const SUBAGENT_TOOLS: [&str; 5] =
    ["spawn_subagent", "subagent_followup", "check_subagent", "cancel_subagent", "wait_subagents"];
const REPORT: &str = "backgroundSubagentCompletion";
const CORRECTION: &str = "subagentCorrectionInterrupted";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { text: String },
    ImageUrl { image_url: Image },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Image {
    Described { url: String },
    Bare(String),
}

/// Other tools have a `task_id` of their own, which is no execution's.
pub fn has_links(tool: &str) -> bool {
    OLD_TOOLS.contains(&tool) || SUBAGENT_TOOLS.contains(&tool)
}

/// A message that has no place yet. Reports and corrections are notices here, not the model's words.
pub fn read(row: &Row, of: &Outline, numbering: &Numbering) -> Result<message::Model, Reason> {
    row.check_size()?;
    let mut role = row.named("role").ok_or("with an unknown role")?;
    let tool_calls = if role == Role::Assistant { calls(row, numbering)? } else { None };
    let old = row.string("metadata").and_then(|text| serde_json::from_str(&numbering.relink(&text)).ok());
    let (mut old, mut metadata): (Map<_, _>, _) = (old.unwrap_or_default(), Metadata::default());
    if role != Role::Tool && tool_calls.is_none() {
        metadata = take_notice(&mut old);
        role = if metadata == Metadata::default() { role } else { Role::System };
    }
    // Under a key of its own, since the runtime acts on some of the others.
    if !old.is_empty() {
        metadata.imported.insert("mao".into(), old.into());
    }

    let (content, images) = text_and_images(row.string("content").unwrap_or_default());
    if !images.is_empty() {
        metadata.images = images.into_iter().map(|image| MessageImage::Imported(image.into())).collect();
    }
    let created_at = row.time("created_at").unwrap_or(of.session.created_at);
    Ok(message::Model {
        thinking: row.string("thinking_content"),
        tool_calls,
        tool_call_id: (role == Role::Tool).then(|| row.string("tool_call_id").unwrap_or_default()),
        metadata: (metadata != Metadata::default()).then_some(metadata),
        ..message::Model::new(numbering.message(row.id()), numbering.session(of.id), role, content, created_at)
    })
}

/// The metadata of a report or of a correction's notice. Empty for any other message.
fn take_notice(old: &mut Map<String, Value>) -> Metadata {
    let mut notice = Metadata::default();
    if let Some(report) = old.remove(REPORT).filter(Value::is_object) {
        let [task_id, child_session_id, status] =
            ["executionId", "childSessionId", "status"].map(|key| report[key].clone());
        notice.subagent_outcomes.push(DeliveredOutcome { task_id, child_session_id, status });
        notice.imported.insert(REPORT.into(), report);
    } else if old.remove(CORRECTION) == Some(Value::Bool(true)) {
        notice.subagent_correction_interrupted = true;
    }
    notice
}

fn calls(row: &Row, numbering: &Numbering) -> Result<Option<ToolCalls>, Reason> {
    const UNREADABLE: Reason = "whose tool_calls are not a list of calls";
    let Some(text) = row.string("tool_calls") else { return Ok(None) };
    let listed: Option<Vec<Value>> = serde_json::from_str(&text).map_err(|_| UNREADABLE)?;
    let read = |call: &Value| {
        let name = call["function"]["name"].as_str().filter(|name| !name.is_empty()).ok_or(UNREADABLE)?;
        let arguments = match &call["function"]["arguments"] {
            Value::String(text) => text.clone(),
            Value::Null => "{}".into(),
            other => other.to_string(),
        };
        let arguments = if has_links(name) { numbering.relink(&arguments) } else { arguments };
        Ok(ToolCall { id: call["id"].as_str().unwrap_or_default().into(), name: name.into(), arguments })
    };
    let calls = listed.iter().flatten().map(read).collect::<Result<Vec<_>, Reason>>()?;
    Ok((!calls.is_empty()).then_some(ToolCalls(calls)))
}

/// Users also type JSON, so a list is one of parts only if every element is a part.
fn text_and_images(content: String) -> (String, Vec<String>) {
    // Read as objects first, since serde would also take a list for a part.
    let objects: Vec<Map<String, Value>> = serde_json::from_str(&content).unwrap_or_default();
    let parts: Result<Vec<Part>, _> = objects.into_iter().map(|part| serde_json::from_value(part.into())).collect();
    let Some(parts) = parts.ok().filter(|parts| !parts.is_empty()) else { return (content, Vec::new()) };

    let mut images = Vec::new();
    let line = |part| match part {
        Part::Text { text } => text,
        Part::ImageUrl { image_url: Image::Described { url } | Image::Bare(url) } => {
            // A `data:` URL is the image itself, which would fill a model's context as text.
            let line = if url.starts_with("data:") { "[Image]".into() } else { format!("[Image: {url}]") };
            images.push(url);
            line
        }
    };
    (parts.into_iter().map(line).collect::<Vec<_>>().join("\n"), images)
}

#[cfg(test)]
mod tests {
    use super::text_and_images;

    #[test]
    fn a_list_is_parts_only_if_every_element_is_one() {
        let parts =
            r#"[{"type":"text","text":"See"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]"#;
        assert_eq!(text_and_images(parts.into()), ("See\n[Image]".into(), vec!["data:image/png;base64,AA".into()]));
        for typed in ["[1,2,3]", "[]", r#"[["text","a"]]"#, r#"[{"type":"text","text":"a"},2]"#, r#"[{"type":"text"}]"#]
        {
            assert_eq!(text_and_images(typed.into()), (typed.into(), vec![]));
        }
    }
}
