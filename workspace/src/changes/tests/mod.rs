//! A workspace with a record of changes, and short ways to work in it.

mod random;
mod recording;
mod rewinding;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use protocol::ToolOutput;
use protocol::changes::{Direction, NetChange, NotRewoundReason, RecordedChange, Rewind, Rewound};

use super::*;

const TREE: SessionId = SessionId(1);

struct Project {
    changes: Arc<Changes>,
    root: PathBuf,
    /// Holds the workspace, the data, and a folder that nothing may change.
    around: PathBuf,
    count: AtomicU32,
    _temporary: TempDir,
}

#[derive(Clone, Debug, PartialEq)]
enum Node {
    File(Vec<u8>, u32),
    Link(String),
    Folder,
}

impl Project {
    /// `setup` is shell lines.
    fn new(setup: &str) -> Self {
        Self::with(setup, UndoConfig::default())
    }

    fn with(setup: &str, config: UndoConfig) -> Self {
        let _temporary = tempfile::tempdir().unwrap();
        let around = _temporary.path().canonicalize().unwrap();
        for folder in ["project", "outside"] {
            fs::create_dir(around.join(folder)).unwrap();
        }
        let changes = Changes::open(config, Some(around.join("data").into())).unwrap();
        let project = Self { changes, root: around.join("project"), around, count: AtomicU32::new(0), _temporary };
        project.user(setup);
        project
    }

    /// As after a crash: nothing that was in memory is left.
    fn restart(&mut self) {
        self.changes = Changes::open(self.changes.config.clone(), self.changes.data_dir.clone()).unwrap();
    }

    /// The latest rewind has its plan in the log, and no reply.
    fn crash_before_the_logs_end(&mut self) {
        let log = self.changes.tree_folder(TREE).join("rewinds");
        let entries = fs::read_to_string(&log).unwrap();
        fs::write(&log, &entries[..entries.len() - 10]).unwrap();
        self.restart();
    }

    /// Runs shell lines that no call accounts for, unless a snapshot takes them for a command's.
    fn user(&self, lines: &str) -> String {
        if lines.is_empty() {
            return String::new();
        }
        let mut shell = Command::new("sh");
        shell.args(["-ec", lines]).current_dir(&self.root).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{lines}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    fn recorder(&self, call: &str) -> Recorder {
        self.changes.recorder(&self.root, &CallKey { tree: TREE, call: call.into() }).unwrap()
    }

    fn next_name(&self) -> String {
        self.count.fetch_add(1, Ordering::Relaxed).to_string()
    }

    fn begin_command(&self) -> Recorder {
        let recorder = self.recorder(&self.next_name());
        recorder.use_snapshots();
        recorder
    }

    fn command(&self, lines: &str) -> ToolOutput {
        let recorder = self.begin_command();
        self.user(lines);
        finish(&recorder)
    }

    fn recorded(&self, lines: &str) -> Vec<RecordedChange> {
        self.command(lines).record.recorded
    }

    /// As a file tool does.
    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> ToolOutput {
        let recorder = self.recorder(&self.next_name());
        let lock = recorder.lock(Path::new(path));
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), content).unwrap();
        drop(lock);
        finish(&recorder)
    }

    fn answer(&self, request: ChangesRequest) -> ChangesReply {
        // Through JSON, as to an executor.
        let request = serde_json::from_str(&serde_json::to_string(&request).unwrap()).unwrap();
        let reply = self.changes.answer(TREE, Ok(self.root.clone()), request).unwrap();
        serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap()
    }

    fn rewind(&self, operation: &str, direction: Direction, changes: &[RecordedChange]) -> Rewound {
        let request = Rewind { operation: operation.into(), direction, changes: changes.into(), head: None };
        let ChangesReply::Rewound(reply) = self.answer(ChangesRequest::Rewind(request)) else { panic!() };
        reply
    }

    fn undo(&self, changes: &[RecordedChange]) -> Rewound {
        self.rewind(&self.next_name(), Direction::Undo, changes)
    }

    fn redo(&self, changes: &[RecordedChange]) -> Rewound {
        self.rewind(&self.next_name(), Direction::Redo, changes)
    }

    fn recover(&self, call: &str) -> ToolOutput {
        let ChangesReply::Recovered { changes, record } = self.answer(ChangesRequest::Recover { call: call.into() })
        else {
            panic!()
        };
        ToolOutput { changes, record, ..ToolOutput::default() }
    }

    fn net(&self, changes: &[RecordedChange], offset: usize, limit: usize) -> (Vec<NetChange>, usize) {
        let request = ChangesRequest::NetChanges { changes: changes.into(), offset, limit };
        let ChangesReply::NetChanges(page) = self.answer(request) else { panic!() };
        (page.files, page.total)
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn files(&self) -> BTreeMap<String, Node> {
        files_in(&self.root)
    }
}

fn files_in(root: &Path) -> BTreeMap<String, Node> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let node = if metadata.is_symlink() {
                Node::Link(path.read_link().unwrap().to_str().unwrap().into())
            } else if metadata.is_dir() {
                pending.push(path.clone());
                Node::Folder
            } else {
                Node::File(fs::read(&path).unwrap(), metadata.permissions().mode() & 0o777)
            };
            files.insert(path.strip_prefix(root).unwrap().to_str().unwrap().into(), node);
        }
    }
    files
}

fn finish(recorder: &Recorder) -> ToolOutput {
    let mut output = ToolOutput::default();
    recorder.finish(&mut output);
    output
}

fn listed(output: &ToolOutput) -> Vec<&str> {
    output.changes.iter().map(|change| change.path.as_str()).collect()
}

fn uncertain(output: &ToolOutput) -> Vec<&str> {
    let changes = output.record.recorded.iter().filter(|change| change.versions.is_uncertain);
    changes.map(|change| change.path.as_str()).collect()
}

fn left(reply: &Rewound) -> Vec<(&str, NotRewoundReason)> {
    reply.not_rewound.iter().map(|file| (file.path.as_str(), file.reason)).collect()
}
