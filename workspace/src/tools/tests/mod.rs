//! The file tools, as tables of calls.

mod every_tool;
mod reading;
mod searching;
mod writing;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::Arc;

use entity::ChangeType;
use protocol::ToolOutput;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::call::INTERRUPTED;
use super::*;
use crate::{Confinement, ToolJob, ToolRunner, ToolboxConfig};

/// A workspace beside a folder `outside`, and what one session has seen of it.
struct Bench {
    _temp: tempfile::TempDir,
    workspace: PathBuf,
    runner: ToolRunner,
    seen: BTreeMap<String, String>,
}

impl Bench {
    async fn with(files: &[(&str, &[u8])]) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let workspace = temp.path().canonicalize().unwrap().join("workspace");
        let runner = ToolRunner::open(ToolboxConfig::default(), Some(&temp.path().join("data"))).await.unwrap();
        let bench = Self { _temp: temp, workspace, runner, seen: BTreeMap::new() };
        fs::create_dir(&bench.workspace).unwrap();
        bench.put("../outside/secret", b"SECRET\n");
        for (path, content) in files {
            bench.put(path, content);
        }
        bench
    }

    fn put(&self, path: &str, content: &[u8]) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn get(&self, path: &str) -> Vec<u8> {
        fs::read(self.workspace.join(path)).unwrap()
    }

    fn job(&self, tool: &str, arguments: &Value) -> ToolJob {
        let (workspace, seen) = (self.workspace.clone(), Arc::new(self.seen.clone()));
        ToolJob {
            key: Default::default(),
            tool: tool.into(),
            arguments: arguments.to_string(),
            workspace,
            confinement: Confinement::Unconfined,
            seen,
            worktree: None,
        }
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> ToolOutput {
        let output = self.runner.run(self.job(tool, &arguments), CancellationToken::new()).await;
        self.seen.extend(output.seen.clone());
        output
    }

    /// `Ok` is the whole text, `Err` a part of the error.
    async fn expect(&mut self, tool: &str, arguments: Value, expected: Result<&str, &str>) {
        let ToolOutput { text, is_error, .. } = self.call(tool, arguments.clone()).await;
        match expected {
            Ok(whole) => assert_eq!((text.as_str(), is_error), (whole, false), "{tool} {arguments}"),
            Err(part) => assert!(is_error && text.contains(part), "{tool} {arguments}: {text}"),
        }
    }
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_string": old, "new_string": new})
}

/// A call of each file tool, the two searches last.
fn calls_on(path: &str) -> [(&'static str, Value); 5] {
    [
        ("read_file", json!({"path": path})),
        ("write_file", json!({"path": path, "content": "x"})),
        ("edit_file", edit(path, "SECRET", "x")),
        ("glob_search", json!({"path": path, "pattern": "*"})),
        ("grep_search", json!({"path": path, "pattern": "."})),
    ]
}
