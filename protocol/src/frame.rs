//! Turns an event into the frame that is sent, once for all its watchers.

use bytestring::ByteString;
use serde_json::json;

use crate::wire::grown::AnyEvent;
use crate::wire::{Event, SessionId};

const CONTENT_DELTA: &str = r#"{"type":"content_delta","data":{"delta":"#;
const THINKING_DELTA: &str = r#"{"type":"thinking_delta","data":{"delta":"#;
/// Room for all of a delta's frame but its text.
const DELTA_FRAME_BYTES: usize = 144;

/// `run` names the run that the event belongs to, if any.
pub fn encode(event: &AnyEvent, session_id: Option<SessionId>, run: Option<&str>) -> ByteString {
    let frame = match event {
        AnyEvent::Released(Event::ContentDelta { delta }) => encode_delta(CONTENT_DELTA, delta, session_id, run),
        AnyEvent::Released(Event::ThinkingDelta { delta }) => encode_delta(THINKING_DELTA, delta, session_id, run),
        _ => {
            let mut frame = json!(event);
            if let Some(run) = run {
                frame["data"]["executionId"] = run.into();
            }
            frame["sessionId"] = json!(session_id);
            // A backlog counts a frame's length, so it must hold no more than that.
            serde_json::to_string(&frame).ok().map(|frame| frame.into_boxed_str().into())
        }
    };
    frame.unwrap_or_default()
}

/// Deltas come by the thousand, so no tree of values is built for one, and only its own texts are escaped.
fn encode_delta(start: &str, delta: &str, session_id: Option<SessionId>, run: Option<&str>) -> Option<ByteString> {
    let mut frame = Vec::with_capacity(DELTA_FRAME_BYTES + delta.len());
    frame.extend_from_slice(start.as_bytes());
    serde_json::to_writer(&mut frame, delta).ok()?;
    if let Some(run) = run {
        frame.extend_from_slice(br#","executionId":"#);
        serde_json::to_writer(&mut frame, run).ok()?;
    }
    frame.extend_from_slice(br#"},"sessionId":"#);
    serde_json::to_writer(&mut frame, &session_id).ok()?;
    frame.push(b'}');
    frame.try_into().ok()
}

/// Whether a frame is one of those that come by the thousand.
pub fn is_delta(frame: &str) -> bool {
    frame.starts_with(CONTENT_DELTA) || frame.starts_with(THINKING_DELTA)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deltas_frame_is_what_any_other_events_would_be() {
        let delta = || "\"这\"\n".to_owned();
        for event in [Event::ContentDelta { delta: delta() }, Event::ThinkingDelta { delta: delta() }] {
            let mut expected = json!(event);
            (expected["data"]["executionId"], expected["sessionId"]) = (json!("run"), json!(7));
            let frame = event.frame(Some(SessionId(7)), Some("run"));
            assert_eq!((&*frame, is_delta(&frame)), (&*expected.to_string(), true));
        }
    }
}
