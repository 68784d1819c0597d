//! What models and callers are told of a rewind.

use entity::RewindId;
use serde_json::json;

use super::*;

const PARENT: SessionId = SessionId(1);
const CHILD: SessionId = SessionId(2);

/// The notices of a rewind that took back and left so many files.
fn notices(rewound: usize, left: usize) -> Vec<message::Model> {
    let (scope, created_at) = (RewindScope::LatestTask { child: CHILD }, Utc::now());
    let intent =
        rewind::Model { id: RewindId(1), tree_id: PARENT, scope, is_redo: false, is_finished: false, created_at };
    let result = Ok(Rewound {
        rewound: vec!["a".into(); rewound],
        not_rewound: vec![NotRewound::new("b", NotRewoundReason::ChangedSince); left],
        head_moved: false,
    });
    let finished = FinishedRewind { intent, result, changes: Vec::new(), sessions: [CHILD].into(), tasks: Vec::new() };
    finished.notices(true, &Ids::default(), created_at)
}

#[test]
fn each_model_is_told_whose_changes_they_were_unless_there_were_none() {
    assert_eq!([notices(0, 0).len(), notices(0, 1).len()], [0, 2]);
    let [parents, childs] = &notices(1, 0)[..] else { panic!() };
    assert!(parents.content.starts_with("The changes of a task of subagent 2 have been taken back"));
    assert!(childs.content.starts_with("Your changes have been taken back"));
}

#[test]
fn long_lists_are_cut_and_the_rest_is_counted() {
    let notice = notices(203, 210).remove(0);
    let told: serde_json::Value = serde_json::from_str(notice.content.lines().last().unwrap()).unwrap();
    assert_eq!([&told["rewound_left_out"], &told["not_rewound_left_out"]], [&json!(3), &json!(160)]);
    let files = notice.metadata.unwrap().rewound.unwrap();
    assert_eq!((files.paths.len(), files.not_rewound.len(), files.left_out), (200, 200, 13));
}
