//! What MCP hosts are known to cut, and how long they are known to wait.

use std::time::Duration;

use rmcp::model::Implementation;

const CODEX: &str = "codex-mcp-client";

/// Hosts cut a result at about 42 KB. This leaves room under 40,000 bytes for the list of waiting children.
pub const MAX_RESULT_BYTES: usize = 36_000;
/// Hosts cut a description at 2,048 to 4,000 characters.
pub const MAX_DESCRIPTION_BYTES: usize = 1_900;

/// The official SDKs give up on a call after 60 s, as Codex once did.
pub const USUAL_WAIT: Duration = Duration::from_secs(50);
/// Codex gives up after 300 s from this version on.
const PATIENT_CODEX: (u32, u32) = (0, 150);
const PATIENT_CODEX_WAIT: Duration = Duration::from_secs(290);
/// Claude Code's own limit on standard input and output is over a day, so this is the tool's default.
const CLAUDE_CODE_WAIT: Duration = Duration::from_secs(1_800);

/// What is known of the host's timeout besides its name.
#[derive(Clone, Copy, Default)]
pub struct WaitSettings {
    /// What the user has set for the wait.
    pub chosen: Option<Duration>,
    /// Claude Code's `MCP_TOOL_TIMEOUT`, which it passes on.
    pub claude_code_timeout: Option<Duration>,
    /// Proxies and HTTP clients have timeouts of their own.
    pub is_over_http: bool,
}

impl WaitSettings {
    pub fn longest_wait(self, host: Option<&Implementation>) -> Duration {
        let known = host.filter(|_| !self.is_over_http).and_then(|host| match host.name.as_str() {
            "claude-code" => {
                Some(self.claude_code_timeout.map_or(CLAUDE_CODE_WAIT, |limit| CLAUDE_CODE_WAIT.min(limit * 5 / 6)))
            }
            CODEX => (version(&host.version)? >= PATIENT_CODEX).then_some(PATIENT_CODEX_WAIT),
            _ => None,
        });
        self.chosen.or(known).unwrap_or(USUAL_WAIT)
    }
}

/// Under `approval_policy = "never"`, Codex declines at once and asks nobody.
pub fn declines_by_policy(host: &str, answered_after: Duration) -> bool {
    host == CODEX && answered_after < Duration::from_secs(1)
}

fn version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_as_long_as_its_host_is_known_to_allow() {
        let (usual, minute) = (WaitSettings::default(), Some(Duration::from_secs(60)));
        for (name, version, settings, expected) in [
            ("claude-code", "2.1.358", usual, 1_800),
            ("claude-code", "2.1.358", WaitSettings { claude_code_timeout: minute, ..usual }, 50),
            ("claude-code", "2.1.358", WaitSettings { is_over_http: true, ..usual }, 50),
            ("codex-mcp-client", "0.177.3", usual, 290),
            ("codex-mcp-client", "0.92.0", usual, 50),
            ("another", "1", usual, 50),
            ("another", "1", WaitSettings { chosen: minute, ..usual }, 60),
        ] {
            assert_eq!(settings.longest_wait(Some(&Implementation::new(name, version))).as_secs(), expected, "{name}");
        }
    }
}
