//! One connection to the server, from its first frame until it is lost.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::{SinkExt, StreamExt};
use protocol::wire::grown::{AnyEvent, GrownEvent};
use protocol::wire::{ClientFrame, Event, SessionId};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use super::calls::{Calls, Reply};

const HEARTBEAT: Duration = Duration::from_secs(5);
/// A server that is silent for this long is taken to be gone, since nobody could stop a call any more.
const SILENCE: Duration = Duration::from_secs(15);

/// Returns why the connection was lost.
pub async fn serve<S: AsyncRead + AsyncWrite + Unpin>(socket: &mut WebSocketStream<S>, calls: &mut Calls) -> String {
    let Err(cause) = exchange(socket, calls).await;
    cause.to_string()
}

async fn exchange<S>(socket: &mut WebSocketStream<S>, calls: &mut Calls) -> anyhow::Result<Infallible>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let mut heartbeat = interval(HEARTBEAT);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut last_received = Instant::now();
    loop {
        let reply = tokio::select! {
            biased;
            message = socket.next() => {
                last_received = Instant::now();
                match message.transpose()? {
                    Some(Message::Text(frame)) => receive(&frame, calls),
                    Some(Message::Close(_)) | None => bail!("it closed the connection"),
                    Some(_) => None,
                }
            }
            () = sleep_until(last_received + SILENCE) => bail!("it was silent for {SILENCE:?}"),
            answer = calls.next_answer() => Some(answer),
            _ = heartbeat.tick() => Some(Reply::Released(ClientFrame::Ping)),
        };
        if let Some(reply) = reply {
            let sent = socket.send(Message::text(serde_json::to_string(&reply)?));
            timeout(SILENCE, sent).await.context("it stopped reading")??;
        }
    }
}

/// Frames that are not for an executor, those of a newer server too, are passed over.
fn receive(frame: &str, calls: &mut Calls) -> Option<Reply> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Addressed {
        session_id: Option<SessionId>,
        #[serde(flatten)]
        event: AnyEvent,
    }

    let Addressed { session_id, event } = serde_json::from_str(frame).ok()?;
    match event {
        AnyEvent::Grown(GrownEvent::ToolExecute(call)) => return calls.start(session_id, call),
        AnyEvent::Released(Event::ToolCancel { request_id }) => calls.cancel(&request_id),
        AnyEvent::Released(Event::Error { message }) => super::say(&format!("The server says: {message}")),
        _ => {}
    }
    None
}

#[cfg(test)]
mod tests {
    use tokio_tungstenite::tungstenite::protocol::Role;
    use workspace::{ToolRunner, ToolboxConfig};

    use super::super::root::Root;
    use super::*;

    #[actix::test]
    async fn a_silent_server_is_pinged_and_then_given_up() {
        let runner = ToolRunner::open(ToolboxConfig::default(), None).await.unwrap();
        let mut calls = Calls::new(runner, Root::open(".".as_ref()).unwrap(), 1);
        let (ours, theirs) = tokio::io::duplex(4096);
        let mut ours = WebSocketStream::from_raw_socket(ours, Role::Client, None).await;
        let mut theirs = WebSocketStream::from_raw_socket(theirs, Role::Server, None).await;
        tokio::time::pause();

        assert_eq!(serve(&mut ours, &mut calls).await, "it was silent for 15s");
        assert_eq!(theirs.next().await.unwrap().unwrap(), Message::text(r#"{"type":"ping"}"#));
    }
}
