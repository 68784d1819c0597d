//! Reads an agent file's list of tools. A restriction in it is enforced or refused, and never dropped.

use std::collections::HashSet;

use entity::warning::Cause;
use workspace::mcp;

use super::{CHANGING, READING};
use crate::tools;

pub(super) const MCP_PREFIX: &str = "mcp__";

/// Claude Code's names for our tools.
const ALIASES: [(&str, &str); 9] = [
    ("Read", "read_file"),
    ("Write", "write_file"),
    ("Edit", "edit_file"),
    ("MultiEdit", "edit_file"),
    ("Glob", "glob_search"),
    ("LS", "glob_search"),
    ("Grep", "grep_search"),
    ("Bash", "shell"),
    ("AskUserQuestion", "ask_user_questions"),
];

/// What stands between names, beside white space. Any other punctuation is part of a name, as in `github:search`.
const SEPARATORS: &str = ",;，；、()[]{}\"'`“”‘’";
/// Some write `Read/Grep` for two tools, and some `search/codebase` for one.
const JOINERS: [char; 4] = ['/', '|', '+', '&'];

/// Our name for each listed tool, and the patterns in brackets after it. They are empty for the whole tool.
pub(super) struct ToolList(Vec<(String, String)>);

impl ToolList {
    /// A tool that we lack, such as `WebSearch` or `edit/editFiles`, is passed over.
    pub fn allowed(list: &str) -> Result<Self, Cause> {
        Self::read(list, |word| match word.split(JOINERS).all(|part| our_name(part).is_some()) {
            true => word.split(JOINERS).filter_map(our_name).collect(),
            false => Vec::new(),
        })
    }

    /// In doubt a tool is taken away, so `Write/Edit/NotebookEdit` names two of ours.
    pub fn disallowed(list: &str) -> Result<Self, Cause> {
        Self::read(list, |word| word.split(JOINERS).filter_map(our_name).collect())
    }

    fn read(list: &str, our_names: impl Fn(&str) -> Vec<String>) -> Result<Self, Cause> {
        let is_all = |text: &str| ["*", "all", "all tools"].contains(&text.trim().to_lowercase().as_str());
        let mut found = Vec::new();
        for (word, patterns) in words(list)? {
            let patterns = if patterns.trim().chars().all(|c| c == '*') { String::new() } else { patterns };
            if is_all(&word) && !list.split(',').any(is_all) {
                return Err(Cause::AllNotAlone { word });
            } else if is_all(&word) {
                let all = tools::names(&[READING, CHANGING, &[mcp::names::ALL]]);
                found.extend(all.into_iter().map(|name| (name, String::new())));
            } else if word.starts_with(MCP_PREFIX) {
                found.push((word, patterns));
            } else {
                found.extend(our_names(&word).into_iter().map(|name| (name, patterns.clone())));
            }
        }
        Ok(Self(found))
    }

    pub fn names(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        self.0.iter().map(|(name, _)| name).filter(|name| seen.insert(*name)).cloned().collect()
    }

    /// The patterns that the shell is kept to, or none if all of it is listed.
    pub fn commands(&self) -> Result<Vec<String>, Cause> {
        let whole: HashSet<_> =
            self.0.iter().filter(|(_, patterns)| patterns.is_empty()).map(|(name, _)| name).collect();
        let mut commands = Vec::new();
        for (name, patterns) in self.0.iter().filter(|(name, _)| !whole.contains(name)) {
            if name != "shell" {
                return Err(Cause::UnenforceablePattern { tool: name.clone() });
            }
            commands
                .extend(patterns.split(',').map(|pattern| pattern.split_whitespace().collect::<Vec<_>>().join(" ")));
        }
        Ok(commands)
    }
}

fn our_name(word: &str) -> Option<String> {
    let word = word.trim_end_matches(['.', '。']);
    let alias = ALIASES.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(word)).map(|(_, ours)| ours);
    let own = || READING.iter().chain(CHANGING).find(|ours| ours.eq_ignore_ascii_case(word));
    alias.or_else(own).map(|name| (*name).into())
}

/// Each word, with what the brackets after it hold: `Bash(git diff:*, git log:*)` names one tool.
fn words(list: &str) -> Result<Vec<(String, String)>, Cause> {
    let (mut words, mut depth, mut in_word) = (Vec::<(String, String)>::new(), 0_usize, false);
    for c in list.replace('（', "(").replace('）', ")").chars() {
        let depth_before = depth;
        depth = if c == ')' { depth.saturating_sub(1) } else { depth + usize::from(c == '(') };
        let was_in_word = std::mem::replace(&mut in_word, depth == 0 && !c.is_whitespace() && !SEPARATORS.contains(c));
        match words.last_mut() {
            Some((_, patterns)) if depth > 0 && depth_before > 0 => patterns.push(c),
            Some((word, _)) if in_word && was_in_word => word.push(c),
            _ if in_word => words.push((c.into(), String::new())),
            _ => {}
        }
    }
    // As in `write: false`, where reading only the names would grant what is denied.
    let is_key = |word: &str| [":", ":true", ":false"].iter().any(|end| word.replace('：', ":").ends_with(end));
    if words.iter().any(|(word, _)| is_key(word)) {
        return Err(Cause::ToolsNotAList);
    }
    if depth > 0 { Err(Cause::UnclosedBracket) } else { Ok(words) }
}
