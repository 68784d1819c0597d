//! Turns an event into the frame that is sent, once for all its watchers.

use bytestring::ByteString;
use serde::Serialize;
use serde_json::json;

use crate::wire::grown::AnyEvent;
use crate::wire::{Event, SessionId};

/// Deltas come by the thousand, so no tree of values is built for one.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DeltaFrame<'a> {
    r#type: &'static str,
    data: Delta<'a>,
    session_id: Option<SessionId>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    delta: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    execution_id: Option<&'a str>,
}

/// `run` names the run that the event belongs to, if any.
pub fn encode(event: &AnyEvent, session_id: Option<SessionId>, run: Option<&str>) -> ByteString {
    let delta = |r#type, delta| {
        serde_json::to_string(&DeltaFrame { r#type, data: Delta { delta, execution_id: run }, session_id })
    };
    let frame = match event {
        AnyEvent::Released(Event::ContentDelta { delta: text }) => delta("content_delta", text),
        AnyEvent::Released(Event::ThinkingDelta { delta: text }) => delta("thinking_delta", text),
        _ => {
            let mut frame = json!(event);
            if let Some(run) = run {
                frame["data"]["executionId"] = run.into();
            }
            frame["sessionId"] = json!(session_id);
            serde_json::to_string(&frame)
        }
    };
    frame.unwrap_or_default().into()
}

/// Whether a frame is one of those that come by the thousand.
pub fn is_delta(frame: &str) -> bool {
    frame.starts_with(r#"{"type":"content_delta""#) || frame.starts_with(r#"{"type":"thinking_delta""#)
}

/// Whether a frame tells again what earlier ones have carried: a reply's text, a call's result, a child's answer.
pub fn is_repeat(frame: &str) -> bool {
    frame.starts_with(r#"{"type":"message_saved""#) || frame.starts_with(r#"{"type":"subagent_execution_updated""#)
}

#[doc(hidden)]
impl Event {
    pub fn frame(self, session: Option<SessionId>, run: Option<&str>) -> ByteString {
        encode(&self.into(), session, run)
    }
}
