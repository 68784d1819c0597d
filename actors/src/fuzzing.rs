//! What the targets in `.ci/fuzz` call. Each function takes any input, and panics if the code under it goes wrong.

use entity::message::ToolCall;
use serde_json::json;

use crate::Limits;
pub use crate::llm::fuzzing::stream;
use crate::tools::{self, permission, questions, subagent, workspace};
use crate::wire::ClientFrame;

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
    subagent::NAMES.iter().for_each(|name| _ = subagent::parse(name, text, &Limits::default()));
    workspace::TOOLS.iter().for_each(|tool| _ = tool.check(text));
    for name in workspace::TOOLS.iter().map(|tool| tool.name).chain(subagent::NAMES).chain(["ask_user_questions"]) {
        let call = ToolCall { id: String::new(), name: name.into(), arguments: text.into() };
        permission::suggested_prefix(&call);
        assert!(!tools::summarize(&call).contains('\n'));
    }
}
