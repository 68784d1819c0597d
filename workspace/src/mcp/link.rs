//! One connection to an MCP server. Dropping it closes it, and ends the server's processes.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use entity::warning::Cause;
use futures::future::{BoxFuture, FutureExt, Shared};
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceError};
use tokio::io::AsyncReadExt;
use tokio::process::Child;
use tokio::time::timeout;

use super::{Catalog, McpServer, McpTransport};
use crate::command::cause_of_end;

const STDERR_TAIL_BYTES: usize = 600;
/// A server whose output has closed has all but exited.
const STDERR_ENDS_WITHIN: Duration = Duration::from_secs(2);

pub(super) struct McpConnection {
    service: RunningService<RoleClient, ClientConfig>,
    stderr_tail: Option<StderrTail>,
}

/// The end of a process's standard error, once it has exited.
type StderrTail = Shared<BoxFuture<'static, String>>;

enum Failure {
    /// It answered the handshake with an error, as a server does that only speaks the versions without one.
    Refused(Cause),
    Other(Cause),
}

impl McpConnection {
    /// An error may hold a secret.
    pub async fn open(server: &McpServer, catalog: &Catalog) -> Result<Self, Cause> {
        let transport = server.transport.as_ref().map_err(|text| Cause::BadSettings { text: text.clone() })?;
        // The handshake comes first, because some older servers exit on any other first request.
        match Self::attempt(transport, catalog, ClientLifecycleMode::Initialize).await {
            Ok(link) => Ok(link),
            Err(Failure::Other(cause)) => Err(cause),
            Err(Failure::Refused(cause)) => {
                let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                Self::attempt(transport, catalog, discover).await.map_err(|_| cause)
            }
        }
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// The text may hold a secret.
    pub async fn explain(&self, error: &ServiceError) -> Cause {
        match (error, &self.stderr_tail) {
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(words)) => exit(words).await,
            (ServiceError::TransportSend(error), None) => root_cause(&*error.error),
            (ServiceError::TransportClosed, None) => Cause::ConnectionClosed,
            (ServiceError::McpError(error), _) => Cause::quoted(&error.message),
            (other, _) => Cause::quoted(other),
        }
    }

    async fn attempt(transport: &McpTransport, catalog: &Catalog, mode: ClientLifecycleMode) -> Result<Self, Failure> {
        let client = ClientConfig::new(Default::default(), Implementation::new("midcourse", env!("CARGO_PKG_VERSION")));
        let (opened, stderr_tail) = match transport {
            McpTransport::Http { url, headers } => {
                (client.serve_with_lifecycle(http(catalog, url, headers).map_err(Failure::Other)?, mode).await, None)
            }
            McpTransport::Stdio { command, args, env, cwd } => {
                let unstarted = |error: std::io::Error| {
                    Failure::Other(Cause::CannotStart { folder: cwd.display().to_string(), text: error.to_string() })
                };
                let started =
                    catalog.runner.launcher().keep(|keeper| keeper.arg(command).args(args).envs(env).current_dir(cwd));
                let mut process = started.map_err(unstarted)?;
                let pipes = process.stdout.take().zip(process.stdin.take());
                let pipes = pipes.ok_or_else(|| unstarted(std::io::ErrorKind::BrokenPipe.into()))?;
                let words = tokio::spawn(read_to_exit(process)).map(Result::unwrap_or_default).boxed().shared();
                (client.serve_with_lifecycle(pipes, mode).await, Some(words))
            }
        };
        match (opened, stderr_tail) {
            (Ok(service), stderr_tail) => Ok(Self { service, stderr_tail }),
            (Err(ClientInitializeError::JsonRpcError(error)), _) => Err(Failure::Refused(Cause::quoted(error.message))),
            (Err(_), Some(words)) => Err(Failure::Other(exit(&words).await)),
            (Err(error), None) => Err(Failure::Other(root_cause(&error))),
        }
    }
}

fn http(
    catalog: &Catalog,
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Cause> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    for (name, value) in headers {
        let header = name.parse().ok().zip(value.parse().ok());
        let invalid = || Cause::BadSettings { text: format!("the header {name} is not valid in HTTP") };
        config.custom_headers.extend([header.ok_or_else(invalid)?]);
    }
    // By default a call would try for ever to resume the stream of a server that has died.
    let mut retries = ExponentialBackoff::default();
    (retries.max_times, retries.base_duration) = (Some(3), Duration::from_millis(250));
    config.retry_config = Arc::new(retries);
    let client = (catalog.http_client)(url).build().map_err(|error| root_cause(&error))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// Also keeps a talkative server from blocking on a full pipe.
async fn read_to_exit(mut process: Child) -> String {
    let mut words = Vec::new();
    if let Some(mut errors) = process.stderr.take() {
        while let Ok(1..) = errors.read_buf(&mut words).await {
            // From the start of a word, since the end of a secret would not be recognised as one.
            let excess = words.len().saturating_sub(STDERR_TAIL_BYTES);
            let rest_of_word = words[excess..].iter().take_while(|byte| excess > 0 && !byte.is_ascii_whitespace());
            words.drain(..excess + rest_of_word.count());
            words.reserve(8 << 10);
        }
    }
    _ = process.wait().await;
    String::from_utf8_lossy(&words).into_owned()
}

async fn exit(words: &StderrTail) -> Cause {
    match timeout(STDERR_ENDS_WITHIN, words.clone()).await {
        Ok(words) if !words.trim().is_empty() => cause_of_end(&words),
        _ => Cause::StoppedAnswering,
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> Cause {
    // rmcp leaves these two out of the chain of sources.
    match (error.downcast_ref(), error.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _) => root_cause(&*error.error),
        (_, Some(StreamableHttpError::Client(error))) => root_cause(error),
        (_, Some(StreamableHttpError::AuthRequired(_))) => Cause::Unauthorized,
        _ => error.source().map_or_else(|| Cause::quoted(error), root_cause),
    }
}
