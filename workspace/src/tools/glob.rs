//! Matches paths against a glob as models write them.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use crate::folder::expand_home;

const MAX_PATTERN_BYTES: usize = 4 << 10;
/// Each pair of brackets doubles the readings of a pattern.
const MAX_READINGS: usize = 64;

pub(crate) struct Glob {
    matcher: GlobSet,
    excludes: bool,
}

impl Glob {
    /// As in ripgrep, a pattern without a slash matches at any depth, and `!` turns it around.
    pub fn new(root: &Path, pattern: &str) -> Result<Self, String> {
        check_pattern(pattern)?;
        let (excludes, given) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let (pattern, root) = (expand_home(given)?.display().to_string(), format!("{}/", root.display()));
        let relative = match pattern.strip_prefix(&root).or_else(|| pattern.strip_prefix("./")) {
            Some(rest) => rest.into(),
            None if pattern.starts_with('/') || pattern.starts_with("../") => {
                return Err(format!("{given} is outside the folder searched. Give a pattern relative to `path`."));
            }
            None if pattern.contains('/') => pattern,
            None => format!("**/{pattern}"),
        };
        let build = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
        let mut globs: Vec<_> = readings(&relative).iter().filter_map(|reading| build(reading).ok()).collect();
        let invalid = |error: globset::Error| format!("Invalid glob: {}", error.kind());
        if globs.is_empty() {
            globs.push(build(&relative).map_err(invalid)?);
        }
        // A set reports a pattern that is too complex, where a single matcher panics.
        Ok(Self { matcher: GlobSet::new(globs).map_err(invalid)?, excludes })
    }

    /// Models write patterns from the workspace as often as from the folder searched.
    pub fn matches(&self, path: &Path, start: &Path) -> bool {
        let from_start = || path.strip_prefix(start).is_ok_and(|rest| self.matcher.is_match(rest));
        (self.matcher.is_match(path) || !start.as_os_str().is_empty() && from_start()) != self.excludes
    }
}

pub(super) fn check_pattern(pattern: &str) -> Result<(), String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("The pattern is longer than {} KiB.", MAX_PATTERN_BYTES >> 10));
    }
    Ok(())
}

/// Each pair of brackets is read both as a class of characters and as part of a name, such as `[id]` or `[[...slug]]`.
fn readings(pattern: &str) -> Vec<String> {
    let (mut readings, mut rest) = (vec![String::new()], pattern);
    while let Some(open) = rest.find('[')
        && let Some(close) = rest[open..].find(']')
        && readings.len() < MAX_READINGS
    {
        let (before, after) = (&rest[..open], rest[open + close..].trim_start_matches(']'));
        let brackets = &rest[open..rest.len() - after.len()];
        let literal = brackets.replace('[', r"\[").replace(']', r"\]");
        let ways = if before.ends_with('\\') { vec![brackets] } else { vec![brackets, &literal] };
        readings =
            readings.iter().flat_map(|start| ways.iter().map(move |way| [start, before, way].concat())).collect();
        rest = after;
    }
    readings.into_iter().map(|start| start + rest).collect()
}
