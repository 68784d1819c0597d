//! Project instructions and agent files, as the model and clients see them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{Rig, Turn, pluck};

pub fn write(folder: &Path, path: &str, text: &str) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), text).unwrap();
}

fn tools(turn: &Turn) -> Value {
    pluck(&pluck(&turn.body["tools"], "function"), "name")
}

#[tokio::test]
async fn instructions_are_read_once_when_the_session_first_works() {
    let mut rig = Rig::serving().await;
    let parent = rig.session().await;
    let (workspace, _loaded) = (rig.workspace(parent).await, rig.watch(parent).await);
    write(&workspace, "AGENTS.md", "FIRST RULES");
    write(&workspace, ".claude/agents/tester.md", "---\ndescription: Use when: tests fail\n---\nTest.");
    let system = rig.begin(parent, "parent").await.messages()[0].clone();
    assert!(["FIRST RULES", "- tester: Use when: tests fail"].iter().all(|part| system.to_string().contains(part)));

    write(&workspace, "AGENTS.md", "LATER RULES");
    rig.crash().await;
    let turn = rig.model.next("parent").await;
    assert_eq!(turn.messages()[0], system);
    assert!(rig.spawn(parent, "tester", "child").await.turn.text().contains("FIRST RULES"));
}

/// A repository with uncommitted work, instructions and agent files, for a session in its subfolder `api`.
pub fn make_project(root: &Path) {
    write(root, "AGENTS.md", "ROOT RULE, and see @docs/style.md");
    write(root, "docs/style.md", "IMPORTED RULE");
    write(root, "api/CLAUDE.md", "OWN RULE");
    write(root, ".codex/agents/coder.toml", "developer_instructions = 'OWN CODER'\nmodel = 'unheard-of'");
    crate::git::sh(root, "git init -q -b mend-it");
}

/// `start` is the first request of a session in the project of `make_project`.
pub fn assert_told_of_project(start: &Turn, root: &Path) {
    let (text, folder) = (start.text(), format!("Workspace: {}", root.canonicalize().unwrap().join("api").display()));
    let git = "on the branch mend-it, with uncommitted work";
    for fact in
        ["ROOT RULE", "IMPORTED RULE", "OWN RULE", &folder, git, "Date: 20", "with the shell /", "- Commands run"]
    {
        assert_eq!(text.matches(fact).count(), 1, "{fact}: {text}");
    }
}

#[tokio::test]
async fn a_parent_and_its_children_are_told_where_they_are_and_the_user_is_warned_once() {
    let mut rig = Rig::serving().await;
    let root = rig.folder().join("project");
    make_project(&root);
    let parent = rig.session_with(json!({"workspace": root.join("api")})).await;
    let turn = rig.begin(parent, "parent").await;
    assert_told_of_project(&turn, &root);
    assert!(!turn.text().contains("unheard-of"));

    rig.crash().await;
    rig.model.next("parent").await;
    let child = rig.spawn(parent, "coder", "child").await;
    assert_told_of_project(&child.turn, &root);
    assert!(child.turn.text().contains("OWN CODER"));
    assert_eq!(rig.messages(parent).await.to_string().matches("`unheard-of` is not configured").count(), 1);
}

#[tokio::test]
async fn a_parents_first_request_stays_under_4000_tokens() {
    let rig = Rig::serving().await;
    let request = rig.begin(rig.session().await, "parent").await.body.to_string();
    // Tokenizers take four or more bytes of such text for a token.
    assert!(request.len() < 4_000 * 7 / 2, "{} bytes", request.len());
}

#[tokio::test]
async fn a_child_keeps_the_prompt_tools_model_and_limit_that_its_file_had() {
    let mut rig = Rig::new().await;
    let config = format!("[models.fast]\nurl = '{}'\n[agent_models]\ncoder = 'fast'", rig.model.url);
    write(rig.folder(), "config.toml", &config);
    write(rig.folder(), "agents/everywhere.md", "---\nname: everywhere\n---");
    rig.set("config", "config.toml").serve().await;
    let parent = rig.session().await;
    assert_eq!(rig.spawn(parent, "coder", "coder").await.turn.body["model"], "fast");

    let (workspace, file) = (rig.workspace(parent).await, ".midcourse/agents/auditor.md");
    write(&workspace, file, "---\ntools: Read, Glob\nmodel: fast\nmaxTurns: 1\n---\nAUDIT");
    let types = rig.get(&format!("/agent-types?sessionId={parent}")).await;
    assert_eq!(pluck(&types, "name"), json!(["researcher", "reviewer", "coder", "auditor", "everywhere"]));
    assert_eq!(rig.get("/agent-types").await[3]["name"], "everywhere");
    let child = rig.spawn(parent, "Auditor", "child").await;

    fs::remove_file(workspace.join(file)).unwrap();
    rig.crash().await;
    let turn = rig.model.next("child").await;
    assert!(turn.text().contains("AUDIT"));
    assert_eq!((tools(&turn), &turn.body["model"]), (json!(["read_file", "glob_search"]), &json!("fast")));
    turn.call("glob_search", json!({"pattern": "*"})).await;
    rig.phase(child.id, "FAILED").await;
}

#[tokio::test]
async fn a_skipped_file_is_named_in_the_log_and_in_the_refusal() {
    let rig = Rig::serving().await;
    let parent = rig.session().await;
    write(&rig.workspace(parent).await, ".claude/agents/broken.md", "---\nname: broken");
    let spawn = json!({"agent_type": "broken", "task": "go"});
    let (_, refusal) = rig.request("POST", &format!("/sessions/{parent}/tools/spawn_subagent"), spawn).await;
    let warning = "broken.md is skipped: its front matter has no closing line";
    assert!(refusal["reason"] == "unknown_agent_type" && refusal.to_string().contains(warning), "{refusal}");
    assert_eq!(rig.log().matches(warning).count(), 1);
}

#[tokio::test]
async fn nothing_on_the_server_is_read_for_a_local_workspace() {
    let rig = Rig::serving().await;
    let folder = rig.folder().join("private");
    write(&folder, "AGENTS.md", "PRIVATE");
    write(&folder, ".claude/agents/private.md", "---\ndescription: PRIVATE\n---");
    let parent = rig.session_with(json!({"executionMode": "LOCAL", "workspace": folder})).await;
    let turn = rig.begin(parent, "parent").await;
    assert!(!turn.text().contains("PRIVATE"));
    assert!(!tools(&rig.spawn(parent, "reviewer", "child").await.turn).to_string().contains("shell"));
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_reviewers_commands_cannot_write_at_any_level() {
    let rig = Rig::serving().await;
    for level in ["READ_WRITE", "FULL"] {
        let parent = rig.session_with(json!({"permissionLevel": level})).await;
        let workspace = rig.workspace(parent).await;
        write(&workspace, "file", "before");
        let turn = rig.spawn(parent, "reviewer", level).await.turn;
        turn.call("shell", json!({"command": "cat file; echo after > file", "unsandboxed": true})).await;
        assert!(rig.model.next(level).await.result().to_string().contains("before"));
        assert_eq!(fs::read_to_string(workspace.join("file")).unwrap(), "before");
    }
}

#[tokio::test]
async fn a_command_outside_its_files_patterns_is_refused_at_any_level() {
    let rig = Rig::serving().await;
    let parent = rig.session_with(json!({"permissionLevel": "FULL"})).await;
    let workspace = rig.workspace(parent).await;
    write(&workspace, ".claude/agents/echoer.md", "---\ntools: Bash(echo:*)\n---");
    rig.spawn(parent, "echoer", "child").await.turn.call("shell", json!({"command": "echo a && touch b"})).await;
    let turn = rig.model.next("child").await;
    assert!(turn.result().to_string().contains("only these: echo:*") && !workspace.join("b").exists());
    turn.call("shell", json!({"command": "echo a"})).await;
    assert_eq!(rig.model.next("child").await.result()["output"], "a\n");
}

#[tokio::test]
async fn a_made_up_tool_name_goes_back_in_a_form_that_providers_take() {
    let rig = Rig::serving().await;
    rig.begin(rig.session().await, "parent").await.call("functions.shell", json!({})).await;
    let turn = rig.model.next("parent").await;
    assert_eq!(turn.messages()[2]["tool_calls"][0]["function"]["name"], "functions_shell");
    assert!(turn.result().to_string().contains("functions.shell"));
}
