//! The tools that work on a workspace's files, the same on a server and on an executor.

mod change;
mod edit_file;
mod folder;
mod glob_search;
mod grep_search;
mod read_file;
mod shell;
#[cfg(test)]
mod tests;
mod toolbox;
mod walk;
mod write_file;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub(crate) use self::change::{cut_patch, describe};
pub(crate) use self::folder::Folder;
pub(crate) use self::read_file::EMPTY_FILE;
pub(crate) use self::shell::ShellArguments;
pub use self::toolbox::{Confinement, Job, Output, Toolbox, ToolboxConfig};
use super::arguments;
pub(crate) use crate::command::simple_words;

pub(crate) static TOOLS: &[Tool] =
    &[read_file::TOOL, write_file::TOOL, edit_file::TOOL, glob_search::TOOL, grep_search::TOOL, shell::TOOL];

/// The most text that a read or a search returns, notes aside.
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const INTERRUPTED: &str = "The call was interrupted, and changed nothing.";

pub(crate) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub access: Access,
    pub parameters: fn() -> Value,
    /// One short line about a call, whose arguments may be malformed.
    pub summarize: fn(&Value) -> String,
    check: fn(&str) -> Result<(), String>,
    work: Work,
}

/// What a tool can do, which decides whether it asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    Command,
}

enum Work {
    /// Blocks, so it runs off the async thread.
    Files(fn(&Call) -> Result<Output, String>),
    Shell,
}

impl Tool {
    /// Parses the arguments, so that a bad call is refused before it asks.
    pub(crate) fn check(&self, arguments: &str) -> Result<(), String> {
        (self.check)(arguments)
    }
}

/// One call of a file tool.
struct Call {
    folder: Folder,
    data_dir: Option<Arc<Path>>,
    arguments: String,
    seen: Arc<BTreeMap<String, String>>,
    cancel: CancellationToken,
}

impl Call {
    fn proceed(&self) -> Result<(), String> {
        if self.cancel.is_cancelled() { Err(INTERRUPTED.into()) } else { Ok(()) }
    }

    /// A reader that fails once the call is cancelled, however large its file.
    fn interruptible<R: Read>(&self, reader: R) -> impl Read {
        struct Interruptible<'a, R>(&'a Call, R);
        impl<R: Read> Read for Interruptible<'_, R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.0.proceed().map_err(io::Error::other)?;
                self.1.read(buffer)
            }
        }
        Interruptible(self, reader)
    }
}

fn parses<T: DeserializeOwned>(arguments: &str) -> Result<(), String> {
    arguments::parse::<T>(arguments).map(drop)
}

/// The verb and the start of its object, on one line.
fn summary(verb: &str, object: &Value) -> String {
    const MAX_CHARS: usize = 80;
    let object = object.as_str().unwrap_or_default().trim();
    let mut shown: String = object.chars().take(MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if object.chars().nth(MAX_CHARS).is_some() {
        shown.push('…');
    }
    format!("{verb} {shown}").trim_end().into()
}
