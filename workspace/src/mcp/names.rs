//! What a model calls an MCP tool, and which tools a name or a pattern stands for.

use std::sync::Arc;

use entity::agent::{Definition, McpTool};
use protocol::text::first_chars;
use sha2::{Digest, Sha256};

/// Every MCP tool.
pub const ALL: &str = "mcp__*";
/// OpenAI's limit, which is the lowest.
pub const MAX_NAME_CHARS: usize = 64;

/// `mcp__server__tool` in the characters that every provider takes. Where that loses too much, it ends in a hash.
pub(super) fn for_model(server: &str, tool: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let whole = format!("mcp__{server}__{tool}");
    let name = plain(&whole);
    if whole.is_ascii() && name.len() <= MAX_NAME_CHARS && !is_taken(&name) {
        return name;
    }
    let hash = Sha256::digest(format!("{server}\0{tool}"));
    format!("{}_{hash:.8x}", first_chars(&name, MAX_NAME_CHARS - 9))
}

/// A pattern can spell a name as the configuration does, or as the model sees it.
pub fn any_matches(patterns: &[String], tool: &McpTool) -> bool {
    let server = format!("mcp__{}", tool.server);
    let whole = format!("{server}__{}", tool.tool);
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => whole.starts_with(prefix) || tool.name.starts_with(prefix),
        None => [&server, &whole, &tool.name].contains(&pattern) || (server.is_ascii() && *pattern == plain(&server)),
    })
}

/// Those of its parent's tools that a child's definition allows.
pub fn for_child(child: &Definition, parents: &[Arc<McpTool>]) -> Vec<Arc<McpTool>> {
    let is_allowed =
        |tool: &&Arc<McpTool>| any_matches(&child.tools, tool) && !any_matches(&child.disallowed_tools, tool);
    parents.iter().filter(is_allowed).cloned().collect()
}

/// In the characters that every provider takes in a tool's name.
pub fn plain(name: &str) -> String {
    name.chars().map(|char| if char.is_ascii_alphanumeric() || char == '-' { char } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(server: &str, tool: &str) -> McpTool {
        McpTool {
            name: for_model(server, tool, |_| false),
            server: server.into(),
            tool: tool.into(),
            ..McpTool::default()
        }
    }

    #[test]
    fn every_tool_gets_a_name_of_its_own_that_every_provider_takes() {
        let long = "x".repeat(100);
        let mut names: Vec<String> = Vec::new();
        for (server, tool) in [
            ("git-hub", "get.issue"),
            ("git-hub", "get/issue"),
            ("a__b", "c"),
            ("a", "b__c"),
            ("文档", "搜索"),
            ("数据", "搜索"),
            ("a", &format!("{long}1")),
            ("a", &format!("{long}2")),
        ] {
            let name = for_model(server, tool, |name| names.iter().any(|taken| taken == name));
            assert!(name.len() <= 64 && name == plain(&name) && !names.contains(&name), "{name}");
            names.push(name);
        }
        assert_eq!(names[0], "mcp__git-hub__get_issue");
    }

    #[test]
    fn a_pattern_names_a_tool_a_server_or_a_prefix() {
        for (pattern, server, name, expected) in [
            ("mcp__*", "git", "log", true),
            ("mcp__git", "git", "log", true),
            ("mcp__git", "github", "log", false),
            ("mcp__git", "git__hub", "log", false),
            ("mcp__git__*", "github", "log", false),
            ("mcp__git__log", "git", "log", true),
            ("mcp__git__log", "git", "logout", false),
            ("mcp__git__get_*", "git", "get.issue", true),
            ("mcp__my_git", "my git", "log", true),
            ("mcp__文档__搜索", "文档", "搜索", true),
            ("mcp__文档", "数据", "搜索", false),
            ("shell", "git", "shell", false),
        ] {
            assert_eq!(any_matches(&[pattern.into()], &tool(server, name)), expected, "{pattern} on {server} {name}");
        }
    }

    #[test]
    fn a_child_gets_what_its_definition_allows_and_does_not_forbid() {
        let parents = [tool("git", "log"), tool("git", "push"), tool("web", "fetch")].map(Arc::new);
        let (tools, disallowed_tools) = (vec!["mcp__git".into()], vec!["mcp__git__push".into()]);
        assert_eq!(for_child(&Definition { tools, disallowed_tools, ..Definition::default() }, &parents), parents[..1]);
    }
}
