//! The live view as it looks, and that it fits any terminal.

use super::*;
use crate::terminal::tree::tests::{Frame, START, delta, execution, play, reply};

fn look(frames: &[Frame], typed: &str, width: usize, height: usize) -> Vec<String> {
    let (tree, _) = play(frames.to_vec());
    let mut editor = Editor::new(1024);
    editor.insert(typed);
    let elapsed = Duration::from_secs(8);
    let now = START.parse::<DateTime<Utc>>().unwrap() + elapsed;
    let view = View {
        tree: &tree,
        prompts: &Prompts::default(),
        hint: None,
        editor: &editor,
        footer: None,
        width,
        height,
        elapsed,
        now,
    };
    view.rows().iter().map(|row| text::clean(&row.paint(false)).trim_end().into()).collect()
}

fn busy_tree() -> Vec<Frame> {
    vec![
        execution(1, 2, "Fix the login", "COMPLETED", None),
        execution(2, 3, "Run the tests", "RUNNING", None),
        reply(3, "", &["cargo test"]),
        execution(3, 4, "Wrong way", "CANCELLED", Some("CORRECTED")),
        execution(4, 4, "阅读文档并总结每一个章节的要点", "RUNNING", None),
        delta(4, "First line.\n\x1b[31mAnd a second line that goes on for far longer than a row"),
        delta(1, "Two are still\x1b[2J at work."),
    ]
}

#[test]
fn each_child_shows_its_state_activity_tokens_and_time() {
    let expected = [
        "",
        "Two are still at work.",
        "",
        "⠋ parent        writing                       ~6     8s",
        "├ ✓ coder #2    Fix the login                600     3s",
        "├ ⠋ coder #3    Run the tests                  0     8s",
        "│   cargo test",
        "└ ⠋ coder #4 ↻  阅读文档并总结每一个章…     ~618    11s",
        "    …second line that goes on for far longer than a row",
        "",
        "› hello",
    ];
    assert_eq!(look(&busy_tree(), "hello", 56, 24), expected);
}

#[test]
fn running_children_keep_their_rows_when_not_all_fit() {
    let mut frames = Vec::from_iter((2..30).map(|id| execution(id, id, "done", "COMPLETED", None)));
    frames[0] = execution(2, 2, "busy", "RUNNING", None);
    let rows = look(&frames, "", 30, 8);
    assert_eq!(rows[2..5], ["├ ⠋ coder #2     waiting for…", "├ ✓ coder #29    done", "└ 26 more"]);
}

#[test]
fn the_view_fits_every_size() {
    let frames = [busy_tree(), vec![delta(1, &"很长的回答 long answer\n".repeat(50))]].concat();
    for (width, height) in (1..130).step_by(3).flat_map(|width| [1, 2, 5, 9, 40].map(|height| (width, height))) {
        let rows = look(&frames, &"输入".repeat(80), width, height);
        assert!(rows.len() <= height && rows.iter().all(|row| row.width() < width), "{width}x{height}: {rows:#?}");
    }
}
