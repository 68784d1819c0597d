//! The server's events, over its WebSocket.

use actors::Error;
use actors::wire::{ClientFrame, ServerFrame, SessionId};
use futures::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};
use url::form_urlencoded::byte_serialize;

use super::{FOUND_WITHIN, Remote};

pub struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Remote {
    pub async fn open_socket(&self) -> Result<Socket, Error> {
        let token: String = byte_serialize(self.token.as_bytes()).collect();
        let url = format!("{}/api/ws/stream?token={token}", self.address.replacen("http", "ws", 1));
        let no_delay = true;
        // The library's errors can quote the URL, and with it the token.
        match tokio::time::timeout(FOUND_WITHIN, connect_async_with_config(url, None, no_delay)).await {
            Ok(Ok((socket, _))) => Ok(Socket(socket)),
            _ => Err(Error::Unavailable(format!("The server at {} did not open a connection.", self.address))),
        }
    }
}

impl Socket {
    /// A failure shows as the end of the frames.
    pub async fn subscribe(&mut self, session_id: SessionId) {
        let frame = serde_json::json!(ClientFrame::Subscribe { session_id });
        _ = self.0.send(Message::text(frame.to_string())).await;
    }

    /// Absent once the connection has ended. Events of a newer server are passed over. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<ServerFrame> {
        loop {
            if let Message::Text(text) = self.0.next().await?.ok()?
                && let Ok(frame) = serde_json::from_str(&text)
            {
                return Some(frame);
            }
        }
    }
}
