//! What the targets in `.ci/fuzz` call. Each function takes any input, and panics if the code under it goes wrong.

use entity::message::ToolCall;
use protocol::Limits;
use protocol::wire::ClientFrame;
use serde_json::json;
use workspace::tools::TOOLS;

use crate::agents::{codex_file, file};
use crate::tools::{self, permission, questions, subagent};

pub use llm::fuzzing::stream;
pub use workspace::fuzzing::edit;

/// Everything that reads a text which a project, a provider or a program has written.
pub fn text(text: &str) {
    for agent in [file::parse(text, "stem"), codex_file::parse(text, "stem")].into_iter().flatten() {
        let restrictions = &agent.definition.restrictions;
        let call =
            ToolCall { id: String::new(), name: "shell".into(), arguments: json!({"command": "a; b"}).to_string() };
        let checked = permission::check_command(tools::effect("shell").unwrap(), &call, restrictions);
        assert_eq!(checked.is_ok(), restrictions.commands.is_empty());
    }
    llm::fuzzing::refusal(text);
    workspace::fuzzing::text(text);
}

/// A frame that is understood means the same when it is written and read again, as `Connection::handle` does.
pub fn frame(text: &str) {
    if let Ok(frame) = serde_json::from_str::<ClientFrame>(text) {
        let again: ClientFrame = serde_json::from_str(&json!(frame).to_string()).unwrap();
        assert_eq!(json!(again), json!(frame));
    }
}

/// Every tool reads these arguments or refuses them, and sums the call up in one line.
pub fn arguments(text: &str) {
    _ = questions::parse(text);
    for name in &subagent::names() {
        _ = subagent::parse(name, text, &Limits::default());
    }
    for tool in TOOLS {
        _ = tool.check(text);
    }
    for name in TOOLS.iter().map(|tool| tool.name()).chain(subagent::names()).chain(["ask_user_questions"]) {
        let call = ToolCall { id: String::new(), name: name.into(), arguments: text.into() };
        permission::suggested_prefix(tools::effect(name).unwrap(), &call);
        assert!(!tools::summarize(&call).contains('\n'));
    }
}
