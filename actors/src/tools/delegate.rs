//! How calls of `delegate` and `delegate_followup` read. They are not tools, and are found only in imported history.

use std::collections::HashMap;

use protocol::text::headline;
use protocol::wire::{Message, ToolCall};
use serde_json::Value;

const DELEGATE: &str = "delegate";
pub(super) const NAMES: [&str; 2] = [DELEGATE, "delegate_followup"];

pub(super) fn summarize(name: &str, arguments: &Value) -> String {
    let action = match (name, arguments["agent_type"].as_str()) {
        (DELEGATE, Some(agent_type)) => format!("Delegate to {}", headline(agent_type, 60)),
        (DELEGATE, None) => "Delegate to a subagent".into(),
        _ => format!("Follow up {}", subagent(&[arguments])),
    };
    match arguments["task"].as_str() {
        Some(task) => format!("{action}: {}", headline(task, 60)),
        None => action,
    }
}

pub(super) fn summarize_result(name: &str, arguments: &str, result: &str) -> String {
    let [arguments, result] = [arguments, result].map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
    let action = if name == DELEGATE { "Delegated to" } else { "Followed up" };
    let ending = match (result["cancelled"] == true, result["success"] == true) {
        (true, _) => "cancelled",
        (false, true) => "succeeded",
        (false, false) => "failed",
    };
    format!("{action} {} ({ending})", subagent(&[&result, &arguments]))
}

/// These calls returned only once their child had finished, so their summaries tell how it did.
pub(crate) fn summarize_by_results(messages: &mut [Message]) {
    // Ids repeat in imported history, so a result goes to the nearest earlier call.
    let mut open: HashMap<String, &mut ToolCall> = HashMap::new();
    for Message { tool_calls, tool_call_id, content, .. } in messages {
        open.extend(tool_calls.iter_mut().map(|call| (call.id.clone(), call)));
        let answered = tool_call_id.as_ref().and_then(|id| open.remove(id));
        if let Some(call) = answered.filter(|call| NAMES.contains(&call.function.name.as_str())) {
            call.summary = summarize_result(&call.function.name, &call.function.arguments, content);
        }
    }
}

fn subagent(named_by: &[&Value]) -> String {
    let id = |id: &Value| id.as_i64().or_else(|| id.as_str()?.parse().ok()).filter(|id| *id > 0);
    let found = named_by.iter().find_map(|fields| id(&fields["child_session_id"]));
    found.map_or("a subagent".into(), |id| format!("subagent #{id}"))
}

#[cfg(test)]
mod tests {
    use entity::message::ToolCall;

    use crate::tools::summarize;
    use crate::tools::summarize_result;

    #[test]
    fn an_old_call_says_which_child_it_ran_and_how_that_ended() {
        let (delegate, followup) = (
            ("delegate", r#"{"agent_type":"reviewer","task":"Read\nit"}"#),
            ("delegate_followup", r#"{"child_session_id":"12","task":"Again"}"#),
        );
        for ((name, arguments), result, expected) in [
            (delegate, None, "Delegate to reviewer: Read it"),
            (("delegate", r#"{"agent_type":"rev"#), None, "Delegate to a subagent"),
            (followup, None, "Follow up subagent #12: Again"),
            (delegate, Some(r#"{"success":true,"child_session_id":12}"#), "Delegated to subagent #12 (succeeded)"),
            (delegate, Some(r#"{"success":false,"child_session_id":12}"#), "Delegated to subagent #12 (failed)"),
            (delegate, Some("Tool execution failed: busy"), "Delegated to a subagent (failed)"),
            (followup, Some(r#"{"success":false,"cancelled":true}"#), "Followed up subagent #12 (cancelled)"),
        ] {
            let call = ToolCall { id: "call".into(), name: name.into(), arguments: arguments.into() };
            assert_eq!(result.map_or_else(|| summarize(&call), |result| summarize_result(&call, result)), expected);
        }
    }
}
