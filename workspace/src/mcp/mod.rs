//! The MCP client: other programs' tools, listed once for a session and called over its tree's connections.

pub(crate) mod arguments;
mod catalog;
mod connections;
mod link;
pub mod names;
mod result;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use entity::warning::Cause;
use protocol::text::{headline, redacted};

pub use catalog::Catalog;
pub use connections::Connections;

/// The MCP servers whose tools sessions are offered.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct McpConfig {
    pub servers: Vec<Arc<McpServer>>,
    /// What runs without asking under `READ_WRITE`: `mcp__server__tool`, `mcp__server`, or a prefix and `*`.
    pub allow: Arc<[String]>,
}

/// One MCP server.
pub struct McpServer {
    pub name: String,
    /// How it is reached, or why it cannot be. One faulty server does not keep the others from working.
    pub transport: Result<McpTransport, String>,
    /// Cut out of every error, since a failing server can repeat what it was given.
    pub secrets: Vec<String>,
}

/// How an MCP server is reached.
#[derive(PartialEq)]
#[non_exhaustive]
pub enum McpTransport {
    /// `env` is added to the few variables that any command gets.
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: PathBuf,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

impl McpServer {
    /// One line about this server, with no secret in it.
    fn fault(&self, mut cause: Cause) -> Cause {
        /// A shorter value is a switch such as `1` or `true`, and hiding it would garble the message.
        const SHORTEST_SECRET: usize = 6;
        let secrets = self.secrets.iter().map(String::as_str).filter(|secret| secret.len() >= SHORTEST_SECRET);
        let texts = match &mut cause {
            Cause::Quoted { text } | Cause::BadSettings { text } | Cause::Exited { text, .. } => vec![text],
            Cause::CannotStart { folder: name, text } | Cause::CannotRun { program: name, text } => vec![name, text],
            _ => Vec::new(),
        };
        for text in texts {
            *text = headline(&redacted(text, secrets.clone()), 1_000);
        }
        cause
    }
}
