//! A child's table, where two of its inputs cross, and the record that it keeps.

use entity::{Initiator, InvocationType, Phase};

use super::*;
use crate::session::step::TimerId;

#[test]
fn a_cancel_of_a_task_that_has_just_ended_spares_the_childs_next_task() {
    script(|it| {
        let child = it.spawn();
        it.post_tool("subagent_followup", json!({"child_session_id": child.id, "task": "more"}));
        let cancel = it.post_tool("cancel_subagent", json!({"task_id": child.task}));
        it.post_reply(child.id, None);
        it.settle_only(|next| !matches!(next, Move::Parent));
        it.settle();
        assert_eq!(cancel.get()["status"], "COMPLETED");
        assert_eq!(it.records(), ["COMPLETED DELIVERED", "RUNNING PENDING"]);
    });
}

#[test]
fn an_answer_that_is_on_its_way_as_the_stop_is_sent_completes_the_task() {
    script(|it| {
        let child = it.spawn();
        let correction = it.post_tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"}));
        it.post_reply(child.id, None);
        it.settle_only(|next| !matches!(next, Move::Child(_)));
        it.settle();
        assert_eq!(correction.get()["corrected"], false);
        assert_eq!(it.records(), ["COMPLETED PENDING", "RUNNING PENDING"]);
    });
}

#[test]
fn a_task_and_a_hint_are_stored_with_their_authors() {
    script(|it| {
        let child = it.spawn();
        it.is_user = true;
        it.tool("subagent_followup", json!({"child_session_id": child.id, "task": "note", "interrupt": false}));
        assert_eq!(it.metadata(child.id, "author"), ["program", "user"]);
        assert_eq!((it.metadata(child.id, "hint"), it.records().len()), (vec![json!(true)], 1));
    });
}

#[test]
fn of_two_cancels_the_first_is_kept_with_the_wish_of_either_to_rewind() {
    script(|it| {
        for rewinds in [[true, false], [false, true]] {
            it.is_user = false;
            let child = it.stuck_child();
            it.cancel(child, rewinds[0]);
            it.is_user = true;
            it.cancel(child, rewinds[1]);
            let stop = it.disk.sessions[&child.id].run.as_ref().unwrap().stop.unwrap();
            assert_eq!((stop.by, stop.rewind), (Some(Initiator::Program), true));
        }
    });
}

#[test]
fn only_its_own_timer_ends_a_corrections_wait() {
    script(|it| {
        let child = it.stuck_child();
        let correction = it.follow_up(child);
        it.memory.send_own_input(Some(0), SessionInput::Timer(TimerId(0)), None);
        it.settle();
        assert!(correction.is_open());
        it.fire_timers();
        assert_eq!(correction.refusal(), Refusal::CorrectionTimeout);
    });
}

#[test]
fn the_parent_is_told_not_to_restart_only_what_the_user_cancelled() {
    script(|it| {
        let (first, second) = (it.spawn(), it.spawn());
        assert_eq!(it.cancel(first, false).get()["error"], "The task was cancelled.");
        it.is_user = true;
        assert!(it.cancel(second, false).get()["error"].as_str().unwrap().contains("Do not start it again"));
    });
}

#[test]
fn a_stored_cancel_ends_the_task_after_a_crash_and_leaves_its_rewind_to_recovery() {
    script(|it| {
        let child = it.stuck_child();
        it.cancel(child, true);
        it.restart();
        assert_eq!((it.records(), it.disk.rewinds.len()), (vec!["CANCELLED CANCELLED PENDING".into()], 0));
    });
}

#[test]
fn an_execution_that_an_earlier_system_left_running_fails_and_is_not_delivered() {
    script(|it| {
        let (delegated, _) = (it.spawn(), it.spawn());
        it.disk.executions.get_mut(&delegated.task).unwrap().invocation_type = InvocationType::Delegate;
        it.restart();
        assert_eq!(it.records(), ["FAILED LEGACY", "RUNNING PENDING"]);
    });
}

#[test]
fn a_childs_stored_phase_and_counts_follow_it_round_by_round() {
    script(|it| {
        let child = it.spawn();
        let stored = |it: &Script| {
            let row = &it.disk.executions[&child.task];
            (it.disk.sessions[&child.id].phase, row.total_rounds, row.file_changes.0.len())
        };
        it.model_calls(child.id, "shell", json!({"command": "make"}));
        assert_eq!(stored(it), (Phase::WaitingApproval, 1, 0));
        it.make(Move::Decide);
        it.settle();
        it.end_command(child.id);
        assert_eq!(stored(it), (Phase::Running, 1, 1));
    });
}

#[test]
fn a_correction_carries_the_changed_files_on_unless_it_takes_them_back() {
    script(|it| {
        for (rewind, listed, left_out) in [(false, 1, 1), (true, 0, 0)] {
            let child = it.stuck_child();
            let correction =
                it.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn", "rewind": rewind}));
            it.end_command(child.id);
            let (old, new) = (&it.disk.executions[&child.task], &it.disk.executions[&correction.child().task]);
            assert_eq!((old.is_undone, new.file_changes.0.len(), new.files_left_out), (rewind, listed, left_out));
        }
    });
}
