//! The sandbox where there is none: every attempt to use it fails.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde::{Deserialize, Serialize};

use super::{SandboxSpec, ToolboxConfig};

const WHY: &str = "it needs Linux";

pub(super) fn probe() -> Result<(), String> {
    Err(WHY.into())
}

pub(super) fn probe_namespaces() -> Result<(), String> {
    probe()
}

#[derive(Clone)]
pub(super) struct SandboxPolicy;

impl SandboxPolicy {
    pub fn survey(_: &ToolboxConfig, _: Option<PathBuf>) -> Self {
        Self
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Layout {}

impl Layout {
    pub async fn new(_: SandboxPolicy, _: SandboxSpec, _: Option<u64>) -> io::Result<Self> {
        Err(io::Error::other(WHY))
    }
}

pub(super) enum Sandbox {}

impl Sandbox {
    pub fn enter(layout: &Layout) -> io::Result<Self> {
        match *layout {}
    }

    pub fn spawn(&self, _: &mut Command, _: bool, _: Option<OwnedFd>) -> io::Result<Child> {
        match *self {}
    }
}
