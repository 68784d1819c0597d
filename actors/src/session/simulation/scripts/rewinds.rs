//! What may happen while changes are taken back, and who hears of it.

use protocol::wire::Event;

use super::parent::answer_no_prompt;
use super::*;

const NOTICE: &str = "have been taken back";

fn placed_notices(it: &Script, session: SessionId) -> usize {
    it.disk.history(session).iter().filter(|row| row.content.contains(NOTICE)).count()
}

#[test]
fn an_undo_keeps_everything_else_from_its_child_and_nothing_from_the_others() {
    script(|it| {
        let (child, undone, followed) = (it.finished_child(), it.finished_child(), it.finished_child());
        it.holds_jobs = true;
        let undo = it.undo(child);
        assert_eq!([it.undo(child), it.follow_up(child)].map(Reply::refusal), [Refusal::CorrectionInProgress; 2]);
        assert!(it.tool("wait_subagents", json!({})).is_open());
        let others = [it.undo(undone), it.follow_up(followed)];
        it.release_jobs();
        let [other, followup] = others.map(Reply::get);
        assert_eq!([&undo.get()["rewound"], &other["rewound"]], [&json!(["1"]), &json!(["2"])]);
        assert_eq!(followup["status"], "RUNNING");
    });
}

#[test]
fn an_undo_is_refused_while_its_child_is_loaded_for_a_follow_up_but_not_for_a_look() {
    script(|it| {
        let (followed, seen) = (it.finished_child(), it.finished_child());
        it.holds_jobs = true;
        it.follow_up(followed);
        answer_no_prompt(it, seen.id);
        assert_eq!(it.undo(followed).refusal(), Refusal::CorrectionInProgress);
        assert!(it.undo(seen).is_open());
    });
}

#[test]
fn a_rewind_that_outlasts_the_parents_stop_still_keeps_follow_ups_from_its_child() {
    script(|it| {
        let child = it.finished_child();
        it.holds_jobs = true;
        it.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn", "rewind": true}));
        let found = it.run_job();
        it.give(found);
        let stop = it.ask(Command::Cancel);
        it.fire_timers();
        stop.get();
        assert_eq!(it.follow_up(child).refusal(), Refusal::CorrectionInProgress);
        it.release_jobs();
        assert_eq!(placed_notices(it, ROOT), 1);
        assert_eq!(it.follow_up(child).get()["status"], "RUNNING");
    });
}

#[test]
fn a_parent_is_told_of_its_own_rewind_only_if_a_stop_takes_the_reply_away() {
    for (is_running, is_stopped) in [(false, false), (false, true), (true, false), (true, true)] {
        script(|it| {
            it.say();
            let child = it.stuck_child();
            it.end_command(child.id);
            if !is_running {
                it.answer(child.id);
            }
            it.holds_jobs = true;
            it.model_calls(ROOT, "cancel_subagent", json!({"task_id": child.task, "rewind": true}));
            let _stop = is_stopped.then(|| it.ask(Command::Cancel));
            it.release_jobs();
            assert_eq!(placed_notices(it, ROOT), usize::from(is_stopped), "{is_running}");
        });
    }
}

#[test]
fn nothing_starts_while_a_turn_is_undone_and_a_message_is_shown_as_queued() {
    script(|it| {
        it.finished_child();
        it.holds_jobs = true;
        it.ask(|responder| Command::Changes(ChangesCommand::RewindTurn(None, Direction::Undo), responder));
        assert_eq!(it.try_spawn().refusal(), Refusal::CorrectionInProgress);
        it.say();
        assert!(matches!(it.events.last(), Some(Event::UserMessageSaved { queued: Some(_), .. })));
        assert!(!it.is_asking(ROOT));
        it.release_jobs();
        assert!(it.is_asking(ROOT));
    });
}

#[test]
fn a_child_that_is_at_its_next_task_is_told_of_an_undo_and_the_parent_only_of_the_users() {
    script(|it| {
        let child = it.finished_child();
        it.follow_up(child);
        it.undo(child).get();
        it.begin_command(child.id);
        it.end_command(child.id);
        assert_eq!([child.id, ROOT].map(|session| placed_notices(it, session)), [1, 0]);

        it.answer(child.id);
        it.chat();
        let idle = it.finished_child();
        it.holds_jobs = true;
        it.undo(idle);
        let finished = it.run_job();
        it.give(finished);
        assert_eq!((placed_notices(it, ROOT), it.count_said(idle.id, NOTICE)), (1, 1));
        assert!(it.memory.parent.is_at_rest());
    });
}

#[test]
fn a_notice_that_is_stored_while_its_child_is_read_reaches_it_once() {
    script(|it| {
        for is_read_first in [true, false] {
            let child = it.finished_child();
            it.holds_jobs = true;
            it.undo(child);
            answer_no_prompt(it, child.id);
            let finished = it.run_job();
            let early = is_read_first.then(|| it.run_job());
            it.give(finished);
            it.follow_up(child);
            early.into_iter().for_each(|found| it.give(found));
            it.release_jobs();
            assert_eq!(placed_notices(it, child.id), 1);
        }
    });
}

#[test]
fn a_cancel_with_a_rewind_reports_it_whether_the_task_was_running_or_had_just_ended() {
    script(|it| {
        let child = it.stuck_child();
        let cancel = it.cancel(child, true);
        it.end_command(child.id);
        assert_eq!(cancel.get()["rewound"], json!(["1"]));

        let child = it.stuck_child();
        it.end_command(child.id);
        let cancel = it.post_tool("cancel_subagent", json!({"task_id": child.task, "rewind": true}));
        it.post_reply(child.id, None);
        it.settle_only(|next| !matches!(next, Move::Parent));
        it.settle();
        let outcome = cancel.get();
        assert_eq!([&outcome["status"], &outcome["rewound"]], [&json!("COMPLETED"), &json!(["2"])]);
    });
}
