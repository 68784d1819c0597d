//! The script, played against the real workspace tools and against made-up results of the five tools.

use futures::TryStreamExt;
use protocol::content::ToolResult;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use workspace::{Confinement, ToolJob, ToolRunner, ToolboxConfig};

use super::children::{CORRECTION, LOOSE_ENDS, MAP, OUTLINE};
use super::*;

#[derive(Default)]
struct History(Vec<Arc<Entry>>);

impl History {
    fn user(&mut self, text: &str) {
        self.0.push(Arc::new(Entry::User(text.into())));
    }

    fn said(&mut self, reply: &ScriptedReply, results: Vec<String>) {
        assert_eq!(reply.calls.len(), results.len(), "{reply:?}");
        let call = |(name, _): &(&str, Value)| ToolCall { name: name.to_string(), ..ToolCall::default() };
        let (text, calls) = ((&reply.text).into(), reply.calls.iter().map(call).collect());
        self.0.push(Arc::new(Entry::Assistant { text, calls, replay: None }));
        let result = |content: String| {
            Arc::new(Entry::Tool(ToolResult { call_id: String::new(), content: content.into(), is_error: false }))
        };
        self.0.extend(results.into_iter().map(result));
    }

    /// The parent's next reply, whose calls get these results.
    fn parent(&mut self, results: &[Value]) -> ScriptedReply {
        let reply = parent::reply(&self.0);
        self.said(
            &reply,
            results.iter().map(|result| result.as_str().map_or(result.to_string(), Into::into)).collect(),
        );
        reply
    }

    fn spawned() -> Self {
        let mut history = Self::default();
        history.user("hello");
        history.parent(&[1, 2, 3].map(|id| json!({ "success": true, "task_id": id, "child_session_id": id + 1 })));
        history
    }
}

/// A child's report on a folder that holds these files.
async fn report(task: &str, files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let runner = ToolRunner::open(ToolboxConfig::default(), None).await.unwrap();
    let mut history = History::default();
    history.user(task);
    loop {
        let reply = children::reply(&history.0);
        if reply.calls.is_empty() {
            return reply.text;
        }
        let mut results = Vec::new();
        for (tool, arguments) in &reply.calls {
            let (tool, arguments, workspace) = (tool.to_string(), arguments.to_string(), folder.path().into());
            let job = ToolJob {
                tool,
                arguments,
                workspace,
                confinement: Confinement::Unconfined,
                seen: Arc::default(),
                worktree: None,
                key: Default::default(),
            };
            let output = runner.run(job, CancellationToken::new()).await;
            assert!(!output.is_error, "{}", output.text);
            results.push(output.text);
        }
        history.said(&reply, results);
    }
}

#[tokio::test]
async fn reports_hold_what_the_tools_returned() {
    let code = [
        (".env", "SECRET=1\n"),
        ("ReadMe.md", "\u{feff}# Kettle\r\n\r\n```sh\r\nboil\r\n```\r\n"),
        ("src/a:b.py", "def boil():\n    pass  # TODO: use `heat`\n"),
    ];
    let prose = [("book/one.txt", "Chapter One\nIt was late.\n")];
    for (task, files, expected) in [
        (MAP[0], &code[..], "`ReadMe.md` begins:\n\n````\n# Kettle\n\n```sh\nboil\n```\n````"),
        (MAP[0], &prose, "It holds 1 file.\n\n- Folders: `book/` (1)\n- File types: `txt` (1)"),
        (MAP[0], &[], "The folder is empty"),
        ("Any other task", &prose, "It was late."),
        (OUTLINE[0], &code, "- `src/a:b.py` (1)\n  - line 1: `def boil():`"),
        (OUTLINE[0], &prose, "1 heading in 1 file"),
        (OUTLINE[0], &[], "no definitions and no headings"),
        (LOOSE_ENDS[0], &[("LICENSE", "Copyright\n")], "I found 1 line about a licence"),
        (CORRECTION[0], &code, "- `src/a:b.py:2`: `` pass  # TODO: use `heat` ``"),
        (CORRECTION[0], &[], "I found no TODO"),
        (MAP[1], &prose, "其中有 1 个文件。"),
        (OUTLINE[1], &prose, "找到 1 个标题"),
        (LOOSE_ENDS[1], &[], "与许可证或版权有关"),
        (CORRECTION[1], &code, "找到 1 行带有未完成标记"),
    ] {
        let report = report(task, files).await;
        assert!(report.contains(expected) && !report.contains("SECRET"), "{task}\n{report}");
    }
}

#[test]
fn the_parent_corrects_once_it_has_seen_the_child_stray_and_answers_with_the_reports() {
    let progress = |output| json!({ "background_subagents": [{ "task_id": 3, "recent_output": output }] });
    let mut history = History::spawned();
    history.parent(&[progress("the small print")]);
    assert_eq!(history.parent(&[progress("a licence audit")]).calls[0].0, "wait_subagents");

    let correction = history.parent(&[json!({ "success": true, "task_id": 4, "corrected": true })]);
    assert!(correction.text.contains("a licence audit"));
    assert_eq!(
        correction.calls,
        [("subagent_followup", json!({ "child_session_id": 4, "task": CORRECTION[0], "rewind": true }))]
    );

    history.user(&format!("Reports:\n{}", json!([{ "task_id": 1, "result": "ONE" }])));
    history.parent(&[json!({ "results": [{ "task_id": 4, "result": "FOUR" }, { "task_id": 2, "error": "BROKE" }] })]);
    let answer = history.parent(&[]).text;
    for expected in ["here\n\nONE", "built\n\nNo report came. BROKE", "ends\n\nFOUR", "scripted demo"] {
        assert!(answer.contains(expected), "{answer}");
    }

    history.user("again");
    assert_eq!(parent::reply(&history.0).calls.len(), 3);
}

#[test]
fn a_message_in_mid_run_is_acknowledged_and_one_after_a_stop_begins_again() {
    for (wait, expected) in [(json!({ "interrupted_by_user": true }), "Your message"), (json!("Stopped."), "I am the")]
    {
        let mut history = History::spawned();
        history.parent(&[wait]);
        history.user("hello again");
        assert!(parent::reply(&history.0).text.starts_with(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_streams_word_by_word_and_ends_with_its_estimate() {
    let history = vec![Arc::new(Entry::User("x".repeat(400).into()))];
    let request = Arc::new(Request { history, ..Request::default() });
    let chunks: Vec<Chunk> = complete(request).try_collect().await.unwrap();
    let [Chunk::Text(first), .., Chunk::Call(call), Chunk::Done { usage, .. }] = &chunks[..] else {
        panic!("{chunks:?}")
    };
    assert_eq!((first.as_str(), call.name.as_str(), usage.prompt_tokens), ("I ", "glob_search", 100));
}
