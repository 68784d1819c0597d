//! The permission table: whether a call has to ask, how it is confined, and what a remembered approval covers.

use entity::agent::AgentRestrictions;
use entity::message::ToolCall;
use entity::session::Grant;
use entity::{ExecutionMode, PermissionLevel};
use protocol::wire::{ApprovalReason, Remember, RememberedApproval, Scope};
use protocol::{FailureCode, ToolOutput};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use store::TreePolicy;
use workspace::tools::{CommandRequest, ToolEffect};
use workspace::{Confinement, simple_words};

pub(crate) struct PermissionCheck {
    /// Matters only for a command.
    pub confinement: Confinement,
    pub reason_to_ask: Option<ApprovalReason>,
    /// The command line, if the call runs one.
    command: Option<String>,
}

impl PermissionCheck {
    pub fn of(
        effect: ToolEffect,
        call: &ToolCall,
        policy: &TreePolicy,
        mode: ExecutionMode,
        can_sandbox: bool,
        restrictions: &AgentRestrictions,
    ) -> Self {
        let read_only = (policy.level == PermissionLevel::ReadOnly).then_some(ApprovalReason::ReadOnly);
        let sandboxed = |network| Confinement::Sandboxed { network, read_only: restrictions.read_only };
        let is_bound = restrictions.read_only || (restrictions.worktree.is_some() && can_sandbox);
        let command = effect.command(&call.arguments);
        let (confinement, reason) = match (effect, &command) {
            (ToolEffect::Reads | ToolEffect::StopsCommand | ToolEffect::SteersSubagents, _) => (sandboxed(false), None),
            (ToolEffect::Writes, _) | (ToolEffect::RunsCommand(_), None) => (sandboxed(false), read_only),
            _ if is_bound && policy.level == PermissionLevel::Full => (sandboxed(true), None),
            (_, Some(CommandRequest { network: true, .. })) if is_bound => {
                (sandboxed(true), Some(ApprovalReason::Network))
            }
            _ if is_bound => (sandboxed(false), read_only),
            _ if policy.level == PermissionLevel::Full => (Confinement::Unconfined, None),
            _ if mode == ExecutionMode::Local => (Confinement::Unconfined, Some(ApprovalReason::OwnMachine)),
            _ if !can_sandbox => (Confinement::Unconfined, Some(ApprovalReason::NoSandbox)),
            (_, Some(CommandRequest { unsandboxed: true, .. })) => {
                (Confinement::Unconfined, Some(ApprovalReason::Unsandboxed))
            }
            (_, Some(CommandRequest { network: true, .. })) => (sandboxed(true), Some(ApprovalReason::Network)),
            _ => (sandboxed(false), read_only),
        };
        let mut check = Self { confinement, reason_to_ask: reason, command: command.map(|request| request.command) };
        if reason.is_some() && policy.grants.0.iter().any(|grant| check.is_covered_by(grant, call)) {
            check.reason_to_ask = None;
        }
        check
    }

    /// `is_allowed` is whether the configuration lists the tool.
    pub fn of_mcp(call: &ToolCall, policy: &TreePolicy, is_allowed: bool) -> Self {
        let reason = match policy.level {
            PermissionLevel::Full => None,
            PermissionLevel::ReadOnly => Some(ApprovalReason::ReadOnly),
            _ => (!is_allowed).then_some(ApprovalReason::McpServer),
        };
        let is_granted = policy.grants.0.iter().any(|grant| grant.tool == call.name);
        let confinement = Confinement::Sandboxed { network: false, read_only: false };
        Self { confinement, reason_to_ask: reason.filter(|_| !is_granted), command: None }
    }

    /// Whether the call would run on the server outside the sandbox.
    pub fn needs_admin(&self, mode: ExecutionMode) -> bool {
        self.confinement == Confinement::Unconfined && mode == ExecutionMode::Cloud
    }

    /// What to remember of an approved call. It reaches no further out of the sandbox than that call did.
    pub fn grant(&self, call: &ToolCall, remember: &Remember) -> Result<Option<Grant>, String> {
        let prefix = match (remember, &self.command) {
            (Remember::Flag(false), _) => return Ok(None),
            (Remember::Scope(Scope::Tool), _) | (_, None) => Vec::new(),
            (Remember::Flag(true) | Remember::Scope(Scope::Prefix), Some(command)) => {
                match default_prefix(command) {
                    Some(prefix) => prefix,
                    // A chain has no prefix that is safe to remember, so it is approved this once.
                    None => return Ok(None),
                }
            }
            (Remember::Prefix { prefix }, Some(command)) => simple_words(prefix)
                .filter(|prefix| !prefix.is_empty() && starts_with(command, prefix))
                .ok_or("The prefix must be the first words of the command, which must be one plain command.")?,
        };
        let (network, unsandboxed) = self.escapes();
        Ok(Some(Grant { tool: call.name.clone(), prefix, network, unsandboxed }))
    }

    fn is_covered_by(&self, grant: &Grant, call: &ToolCall) -> bool {
        let (network, unsandboxed) = self.escapes();
        grant.tool == call.name
            && (grant.network || !network)
            && (grant.unsandboxed || !unsandboxed)
            && (grant.prefix.is_empty()
                || self.command.as_ref().is_some_and(|command| starts_with(command, &grant.prefix)))
    }

    fn escapes(&self) -> (bool, bool) {
        match self.confinement {
            Confinement::Sandboxed { network, .. } => (network, false),
            Confinement::Unconfined => (true, true),
        }
    }
}

/// A remembered approval as clients see it.
pub(crate) fn remembered(grant: &Grant) -> RememberedApproval {
    let Grant { tool, prefix, network, unsandboxed } = grant;
    let digest = Sha256::digest(json!([tool, prefix, network, unsandboxed]).to_string());
    // Six bytes, which a JavaScript number holds exactly.
    let id = digest[..6].iter().fold(0, |id, byte| id << 8 | i64::from(*byte));
    let words = shlex::try_join(prefix.iter().map(String::as_str)).unwrap_or_else(|_| prefix.join(" "));
    RememberedApproval::new(id, tool.clone(), (!prefix.is_empty()).then_some(words), *network, *unsandboxed)
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeniedBy {
    User,
    /// There was nobody to ask.
    Nobody,
}

/// The result of a call that was not approved.
pub(crate) fn denial(denied_by: DeniedBy, reason: Option<String>) -> ToolOutput {
    let error = match denied_by {
        DeniedBy::User => "The user denied this call.",
        DeniedBy::Nobody => "This call needs approval, and nobody is there to ask, so it did not run.",
    };
    let mut result = json!({"success": false, "code": FailureCode::Denied, "denied_by": denied_by, "error": error});
    if let Some(reason) = reason.filter(|reason| !reason.trim().is_empty()) {
        result["error"] = format!("{error} {reason}").into();
        result["reason"] = reason.into();
    }
    ToolOutput { text: result.to_string(), is_error: true, ..ToolOutput::default() }
}

/// Refuses a command that the agent's definition does not list.
pub(crate) fn check_command(
    effect: ToolEffect,
    call: &ToolCall,
    restrictions: &AgentRestrictions,
) -> Result<(), String> {
    let Some(request) = (!restrictions.commands.is_empty()).then(|| effect.command(&call.arguments)).flatten() else {
        return Ok(());
    };
    let line = simple_words(&request.command).map(|words| words.join(" ") + " ");
    let is_listed = line.is_some_and(|line| restrictions.commands.iter().any(|pattern| fits(&line, pattern)));
    if is_listed { Ok(()) } else { Err(format!("The command did not run. {}", describe_commands(restrictions))) }
}

pub(crate) fn describe_commands(restrictions: &AgentRestrictions) -> String {
    format!(
        "Your shell takes one plain command at a time, with no chaining, pipe, redirection or variable, and only these: {}.",
        restrictions.commands.join(", ")
    )
}

/// In Claude Code's patterns, a last `*` stands for any text, and `:*` for any further words. `line` ends in a space.
fn fits(line: &str, pattern: &str) -> bool {
    match (pattern.strip_suffix(":*"), pattern.strip_suffix('*')) {
        (Some(start), _) => line.strip_prefix(start).is_some_and(|rest| rest.starts_with([' ', ':'])),
        (_, Some(start)) => line.starts_with(start),
        _ => line.trim_end() == pattern,
    }
}

/// The prefix that an approval of this call offers to remember.
pub(crate) fn suggested_prefix(effect: ToolEffect, call: &ToolCall) -> Option<String> {
    shlex::try_join(default_prefix(&effect.command(&call.arguments)?.command)?.iter().map(String::as_str)).ok()
}

/// A program and its subcommand, as in `cargo test`. Otherwise the whole command, since `rm` or `sh` alone is too wide.
fn default_prefix(command: &str) -> Option<Vec<String>> {
    let mut words = simple_words(command).filter(|words| !words.is_empty())?;
    let is_subcommand = |word: &String| {
        word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    if words.get(1).is_some_and(is_subcommand) {
        words.truncate(2);
    }
    Some(words)
}

/// False for anything but one plain command, so that nothing can be chained behind a remembered prefix.
fn starts_with(command: &str, prefix: &[String]) -> bool {
    simple_words(command).is_some_and(|words| words.starts_with(prefix))
}
