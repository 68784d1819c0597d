//! Where the server is, and one attempt to connect to it.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use protocol::wire::grown::TOOLS_VERSION;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};
use url::Url;

use super::root::Root;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STREAM_PATH: &str = "/api/ws/stream";

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// The URL of the server's stream. It holds the token, and is displayed without it.
pub struct Server(Url);

/// Why an attempt gave no connection.
pub enum ConnectError {
    Transient(String),
    Permanent(String),
}

impl Server {
    pub fn new(address: &str, token: &str, root: &Root) -> anyhow::Result<Self> {
        ensure!(!token.trim().is_empty(), "There is no token. Set MIDCOURSE_TOKEN to your token on the server");
        let mut url = stream_url(address)?;
        url.query_pairs_mut()
            .append_pair("token", token.trim())
            .append_pair("client", "executor")
            .append_pair("toolsVersion", &TOOLS_VERSION.to_string())
            .append_pair("executorId", &root.executor_id()?)
            .append_pair("root", &root.to_string());
        Ok(Self(url))
    }

    pub async fn connect(&self) -> Result<Socket, ConnectError> {
        let no_delay = true;
        match tokio::time::timeout(CONNECT_TIMEOUT, connect_async_with_config(self.0.as_str(), None, no_delay)).await {
            Ok(Ok((socket, _))) => Ok(socket),
            Ok(Err(Error::Http(response))) => Err(self.refusal(response.status())),
            Ok(Err(Error::Io(error))) => Err(ConnectError::Transient(error.to_string())),
            Ok(Err(error)) => Err(ConnectError::Transient(error.to_string())),
            Err(_) => Err(ConnectError::Transient(format!("no answer within {CONNECT_TIMEOUT:?}"))),
        }
    }

    fn refusal(&self, status: StatusCode) -> ConnectError {
        match status.as_u16() {
            401 | 403 => ConnectError::Permanent(format!("{self} refused the token ({status}). Check MIDCOURSE_TOKEN")),
            408 | 429 | 500.. => ConnectError::Transient(format!("it answered {status}")),
            _ => ConnectError::Permanent(format!(
                "{self} answered {status}, not as a Midcourse server does. Check --server"
            )),
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = self.0.path().trim_end_matches(STREAM_PATH);
        write!(formatter, "{}{prefix}", self.0.origin().ascii_serialization())
    }
}

/// No error repeats the address, which may be a sign-in link.
fn stream_url(address: &str) -> anyhow::Result<Url> {
    const EXPECTED: &str = "--server must be a URL that starts with http://, https://, ws:// or wss://";
    let given = Url::parse(address).context(EXPECTED)?;
    let scheme = match given.scheme() {
        "http" | "ws" => "ws",
        "https" | "wss" => "wss",
        _ => bail!(EXPECTED),
    };
    let host = &given[url::Position::BeforeHost..url::Position::AfterPort];
    let prefix = given.path().trim_end_matches('/').trim_end_matches(STREAM_PATH).trim_end_matches("/api/v1");
    Url::parse(&format!("{scheme}://{host}{prefix}{STREAM_PATH}")).context(EXPECTED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_server_leads_to_its_stream() {
        for (address, expected) in [
            ("http://127.0.0.1:7420", Some("ws://127.0.0.1:7420/api/ws/stream")),
            ("HTTPS://example.com/agents/", Some("wss://example.com/agents/api/ws/stream")),
            ("http://[::1]:7420/api/v1", Some("ws://[::1]:7420/api/ws/stream")),
            ("wss://me:secret@example.com/api/ws/stream?token=secret#secret", Some("wss://example.com/api/ws/stream")),
            ("localhost:7420", None),
            ("ftp://example.com", None),
        ] {
            assert_eq!(stream_url(address).ok().as_ref().map(Url::as_str), expected, "{address}");
        }
    }

    #[test]
    fn a_server_is_displayed_without_the_token() {
        let root = Root::open(".".as_ref()).unwrap();
        let server = Server::new("https://example.com/agents", "secret", &root).unwrap();
        assert_eq!(server.to_string(), "wss://example.com/agents");
    }
}
