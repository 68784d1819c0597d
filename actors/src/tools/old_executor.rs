//! Keeps a call from an executor that would drop one of its arguments in silence, as those of release 0.1.0 do.

use serde_json::Value;
use workspace::tools::arguments;

/// A tool that is newer as a whole is sent on, and the executor says that it has no such tool.
const NEWER_ARGUMENTS: [&str; 4] = ["cwd", "background", "column", "include_ignored"];

/// The arguments have their real names by now.
pub(crate) fn check(tool: &str, given: &str) -> Result<(), String> {
    let given = arguments::object(given)?;
    let has_effect =
        |value: &Value| !(value.is_null() || *value == false || *value == 0 || *value == "" || *value == ".");
    match NEWER_ARGUMENTS.iter().find(|name| given.get(**name).is_some_and(has_effect)) {
        Some(name) => Err(format!(
            "The call did not run. This session's executor is of an older release, whose {tool} has no `{name}`. Do \
             without it, or ask the user to upgrade the executor."
        )),
        None => Ok(()),
    }
}
