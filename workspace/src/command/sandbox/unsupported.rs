//! The sandbox where there is none: every attempt to use it fails.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::Confined;
use crate::command::ToolboxConfig;

const WHY: &str = "it needs Linux";

pub(super) fn probe() -> Result<(), String> {
    Err(WHY.into())
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SandboxPolicy {}

impl SandboxPolicy {
    pub fn survey(_: &ToolboxConfig, _: Option<PathBuf>) -> Self {
        Self {}
    }
}

pub(super) enum Sandbox {}

impl Sandbox {
    pub fn prepare(_: &Confined, _: &Path, _: &mut Command) -> io::Result<(Self, Restriction)> {
        Err(io::Error::other(WHY))
    }
}

pub(super) enum Restriction {}

impl Restriction {
    pub fn enforce(self) -> io::Result<()> {
        match self {}
    }
}
