//! The conversation, in a pseudo-terminal with a screen emulator.

use serde_json::json;
use vt100::Color;

use crate::rig::{Rig, Screen, Turn};

const IDLE: &str = "Ask anything";
const ESC: &str = "\x1b";
const UP: &str = "\x1b[A";
const RED: Color = Color::Idx(1);
const GREEN: Color = Color::Idx(2);

async fn open(rig: &Rig, arguments: &[&str], columns: u16) -> Screen {
    let mut screen = Screen::open(rig, arguments, columns, 50);
    screen.expect("›").await;
    screen
}

/// The parent waits for one coder, whose first request this returns.
async fn with_a_child(rig: &Rig, arguments: &[&str]) -> (Screen, Turn) {
    let mut screen = open(rig, arguments, 110).await;
    screen.type_in("[[parent]] go\r");
    crate::run::spawn_and_wait(rig).await;
    screen.expect("[1] coder started").await;
    (screen, rig.model.next("child").await)
}

#[tokio::test]
async fn the_conversation_goes_on_after_an_answer_at_any_width() {
    for columns in [32, 160] {
        let rig = Rig::new().await;
        let mut screen = open(&rig, &[], columns).await;
        screen.type_in("[[parent]] 第一个问题\r");
        let answer = format!("# 计划\n- **粗体** and `code`\n\n{}终", "很长的回答".repeat(12));
        rig.model.next("parent").await.finish(&answer).await;
        screen.until("the answer", |shown| shown.contains("• 粗体 and code") && shown.contains(IDLE)).await;
        let shown = screen.text();
        assert_eq!((shown.matches('很').count(), shown.matches('终').count()), (12, 1));
        assert!(!shown.contains("**") && !shown.contains('#'));

        screen.type_in(&format!("{UP}\\\ragain\r"));
        let turn = rig.model.next("parent").await;
        assert!(turn.text().ends_with("终\n[[parent]] 第一个问题\nagain"), "{}", turn.text());
    }
}

#[tokio::test]
async fn edits_are_coloured_and_a_command_shows_its_last_lines_and_its_failure() {
    let rig = Rig::new().await;
    std::fs::write(rig.project().join("a.txt"), "old\n").unwrap();
    let mut screen = open(&rig, &["chat", "--permission", "full", "[[parent]] go"], 100).await;
    let edit = json!({"path": "a.txt", "old_string": "old", "new_string": "new"});
    rig.model.next("parent").await.call("edit_file", edit).await;
    screen.expect("+new").await;
    assert_eq!((screen.colour_of("-old"), screen.colour_of("+new")), (RED, GREEN));

    let command = "echo step$((6*7)); until [ -e go ]; do sleep 0.05; done; exit 3";
    rig.model.next("parent").await.call("shell", json!({"command": command})).await;
    screen.expect("│ step42").await;
    std::fs::write(rig.project().join("go"), "").unwrap();
    rig.model.next("parent").await.fail(400, "No such luck").await;
    screen.expect("No such luck").await;
    screen.expect("│ Exit code 3").await;
    assert_eq!((screen.colour_of("✗ parent"), screen.colour_of("The run failed")), (RED, RED));
}

#[tokio::test]
async fn escape_codes_of_a_model_or_a_tool_never_reach_the_terminal() {
    const HOSTILE: &str = "a\x1b]0;title\x07b\x1b[2Jc\x1b]52;c;aGk=\x07d\u{9b}5m";
    let rig = Rig::new().await;
    let (mut screen, mut child) = with_a_child(&rig, &[]).await;
    screen.type_in("/watch 1\r");
    screen.expect("Watching [1] coder").await;
    child.say(HOSTILE).await;
    screen.expect("abcd").await;
    let write = ("write_file", json!({"path": "\x1b[2Jname", "content": HOSTILE}));
    child.calls(&[write, ("read_file", json!({"path": HOSTILE}))]).await;
    rig.model.next("child").await.finish(HOSTILE).await;
    rig.model.next("parent").await.finish(&format!("`{HOSTILE}` The end")).await;
    screen.until("the end", |shown| shown.contains("The end") && !shown.contains("waiting for")).await;
    let written = String::from_utf8_lossy(&screen.written);
    assert!(["\x1b]", "\x07", "\x1b[2J", "\u{9b}"].iter().all(|code| !written.contains(code)), "{written:?}");
}

#[tokio::test]
async fn a_large_paste_is_sent_whole_and_only_by_enter_also_after_a_resize() {
    let rig = Rig::new().await;
    let mut screen = open(&rig, &[], 120).await;
    let lines = Vec::from_iter((1..=5_000).map(|number| format!("第 {number} 行 /not a command")));
    screen.type_in(&format!("\x1b[200~[[parent]] {}\x1b[201~", lines.join("\r")));
    screen.expect("5000 lines").await;
    screen.resize(40, 50);
    screen.type_in(" END");
    screen.until("one input", |shown| shown.contains("END") && shown.matches("第 5000 行").count() == 1).await;
    screen.type_in("\r");
    assert!(rig.model.next("parent").await.text().ends_with(&format!("[[parent]] {} END", lines.join("\n"))));
}

#[tokio::test]
async fn commands_and_files_are_completed() {
    let rig = Rig::new().await;
    std::fs::create_dir(rig.project().join("src")).unwrap();
    std::fs::write(rig.project().join("src/kettle.rs"), "").unwrap();
    let mut screen = open(&rig, &[], 100).await;
    screen.type_in("/he\t\r");
    screen.expect("/rewind N [TEXT]").await;
    screen.type_in("/nonsense\r/hint 1\r");
    screen.expect("There is no command /nonsense").await;
    screen.expect("Use it as: /hint N TEXT").await;
    screen.type_in("[[parent]] read @KET\tnow\r");
    assert!(rig.model.next("parent").await.text().ends_with("read @src/kettle.rs now"));
}

#[tokio::test]
async fn escape_stops_the_turn_and_its_children() {
    let rig = Rig::new().await;
    let (mut screen, child) = with_a_child(&rig, &[]).await;
    screen.type_in(ESC);
    child.hung_up().await;
    screen.until("the stop", |shown| shown.contains("■ Stopped") && shown.contains(IDLE)).await;
}

#[tokio::test]
async fn leaving_keeps_the_tree_running_and_coming_back_shows_it() {
    for closes_terminal in [false, true] {
        let rig = Rig::new().await;
        let (mut screen, mut child) = with_a_child(&rig, &[]).await;
        if closes_terminal {
            screen.hang_up()
        } else {
            screen.type_in("\x04")
        }
        assert_eq!(screen.exit_code().await, if closes_terminal { 129 } else { 0 });
        assert!(screen.text().contains("in the background. To come back: midcourse --resume "));

        child.say("Still at it").await;
        let mut screen = open(&rig, &["--continue"], 110).await;
        screen.until("the tree", |shown| shown.contains("[[parent]] go") && shown.contains("Still at it")).await;
        screen.expect("[1] coder started").await;
        child.finish(".").await;
        rig.model.next("parent").await.finish("All done").await;
        screen.expect("All done").await;
    }
}

#[tokio::test]
async fn an_approval_is_answered_in_the_conversation() {
    let rig = Rig::new().await;
    let (mut screen, child) = with_a_child(&rig, &["--permission", "read-only"]).await;
    child.call("write_file", json!({"path": "a.txt", "content": "yes"})).await;
    screen.expect("[1] coder asks to use write_file").await;
    screen.type_in("y\r");
    rig.model.next("child").await;
    assert!(rig.project().join("a.txt").exists());
}

#[tokio::test]
async fn a_child_is_hinted_corrected_rewound_and_stopped_by_its_number() {
    let rig = Rig::new().await;
    let (mut screen, child) = with_a_child(&rig, &[]).await;
    screen.type_in("/hint 1 Mind the gap\r");
    screen.expect("reads that before its next model call").await;
    child.call("write_file", json!({"path": "a.txt", "content": "wrong"})).await;
    let child = rig.model.next("child").await;
    assert!(child.text().contains("Mind the gap"));

    screen.type_in("/correct 1 Turn left\r");
    child.hung_up().await;
    let child = rig.model.next("child").await;
    screen.expect("[1] coder corrected").await;
    screen.type_in("/rewind 1 Start over\r");
    child.hung_up().await;
    let child = rig.model.next("child").await;
    screen.expect("Took back the changes to 1 file").await;
    assert!(child.text().contains("Start over") && !rig.project().join("a.txt").exists());

    screen.type_in("/stop 2\r/stop 1\r");
    child.hung_up().await;
    screen.until("the stop", |shown| shown.contains("no subagent 2") && shown.contains("[1] coder stopped")).await;
}

#[tokio::test]
async fn a_turn_is_reviewed_undone_and_redone_in_the_conversation_and_from_the_shell() {
    let rig = Rig::new().await;
    let (mut screen, child) = with_a_child(&rig, &[]).await;
    child.call("write_file", json!({"path": "a.txt", "content": "made\n"})).await;
    rig.model.next("child").await.finish("Made.").await;
    rig.model.next("parent").await.finish("All done").await;
    screen.until("the end", |shown| shown.contains("All done") && shown.contains(IDLE)).await;
    for (command, shown, exists) in
        [("/diff 1", "1 file changed", true), ("/undo", "Took back", false), ("/redo", "Redid", true)]
    {
        screen.type_in(&format!("{command}\r"));
        screen.expect(shown).await;
        assert_eq!(rig.project().join("a.txt").exists(), exists, "{command}");
    }
    for (command, exists) in [("undo", false), ("redo", true)] {
        let (code, printed, error) = crate::run::end(rig.command_in_project(&[command]).spawn().unwrap()).await;
        assert!(code == Some(0) && printed.contains("a.txt"), "{printed}{error}");
        assert_eq!(rig.project().join("a.txt").exists(), exists, "{command}");
    }
}

#[tokio::test]
async fn a_stopped_server_stays_stopped_until_the_next_message() {
    let rig = Rig::new().await;
    let mut screen = open(&rig, &["chat", "[[parent]] go"], 100).await;
    rig.model.next("parent").await.finish("First answer").await;
    screen.until("the end", |shown| shown.contains("First answer") && shown.contains(IDLE)).await;
    rig.run(&["stop"]).await.unwrap();
    screen.expect("The server has stopped").await;
    assert_eq!(rig.run(&["status"]).await.unwrap(), "No server is running.");
    screen.type_in("more\r");
    rig.model.next("parent").await.finish("Second answer").await;
    screen.expect("Second answer").await;
    assert_eq!(screen.text().matches("First answer").count(), 1);
}

#[tokio::test]
async fn a_session_is_compacted_changed_left_and_found_again_by_commands() {
    let rig = Rig::new().await;
    let mut screen = open(&rig, &["chat", "[[parent]] go"], 110).await;
    rig.model.next("parent").await.finish(&"A long answer. ".repeat(40)).await;
    screen.until("the end", |shown| shown.contains("A long answer") && shown.contains(IDLE)).await;
    screen.type_in("/compact\r");
    rig.model.next("parent").await.finish("The summary").await;
    screen.until("the summary", |shown| shown.contains("history is summarized") && shown.contains(IDLE)).await;
    for (command, shown) in [
        ("/cost", "200 tokens in"),
        ("/permission READ_ONLY", "fake · read-only"),
        ("/model demo", "demo · read-only"),
        ("/new", "fake · read-write"),
        ("/sessions", "just now  [[parent]] go"),
        ("/sessions 1", "demo · read-only"),
    ] {
        screen.type_in(&format!("{command}\r"));
        screen.expect(shown).await;
    }
}
