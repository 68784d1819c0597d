//! Stopping and deleting a parent.

use entity::Phase;
use llm::{Failure, FailureKind};
use protocol::ToolProgress;
use protocol::wire::Event;

use super::*;
use crate::session::step::TimerId;

#[test]
fn a_stop_waits_for_the_background_command_of_a_run_that_fails_meanwhile() {
    script(|it| {
        it.say();
        it.begin_command(ROOT);
        let tool = &mut it.run(ROOT).tools[0];
        tool.is_in_background = true;
        tool.events.unbounded_send(ToolEvent::Progress(ToolProgress::Backgrounded("started".into()))).unwrap();
        it.settle();

        let stop = it.post(Command::Cancel);
        let failure = Failure::new(FailureKind::Permanent, "no credit");
        it.run(ROOT).request.as_ref().unwrap().chunks.unbounded_send(Err(failure)).unwrap();
        it.settle_only(|next| matches!(next, Move::Run(_)));
        it.settle();
        assert!(stop.is_open());
        it.end_command(ROOT);
        assert_eq!((stop.get().phase, it.disk.recorded.len()), (Phase::Cancelled, 1));
    });
}

#[test]
fn a_stop_does_not_wait_for_a_run_that_has_panicked() {
    script(|it| {
        it.say();
        it.begin_command(ROOT);
        let stop = it.ask(Command::Cancel);
        it.panic_run(ROOT);
        assert_eq!(stop.get().phase, Phase::Cancelled);
    });
}

#[test]
fn a_stop_that_outlasts_the_grace_period_says_so_and_is_settled_after_a_crash() {
    script(|it| {
        it.say();
        it.begin_command(ROOT);
        let stop = it.ask(Command::Cancel);
        it.memory.send_own_input(None, SessionInput::Timer(TimerId(0)), None);
        it.settle();
        assert!(stop.is_open());
        it.fire_timers();
        assert_eq!(stop.refusal(), Refusal::StopTimeout);
        it.restart();
        assert_eq!((it.disk.sessions[&ROOT].phase, it.is_asking(ROOT)), (Phase::Cancelled, false));
    });
}

#[test]
fn nothing_starts_during_a_stop_and_a_message_is_shown_as_queued() {
    script(|it| {
        let (idle, stuck) = (it.finished_child(), it.stuck_child());
        let stop = it.ask(Command::Cancel);
        let refusals = [it.try_spawn(), it.follow_up(idle), it.follow_up(stuck)].map(Reply::refusal);
        assert_eq!((refusals, it.ask(Command::Compact).refusal()), ([Refusal::Cancelled; 3], Refusal::Cancelled));
        it.say();
        assert!(matches!(it.events.last(), Some(Event::UserMessageSaved { queued: Some(_), .. })));
        assert!(stop.is_open() && !it.is_asking(ROOT));
        it.end_command(stuck.id);
        assert!(!stop.is_open() && it.is_asking(ROOT));
    });
}

#[test]
fn a_parent_is_told_once_which_children_stopped_with_it_and_a_program_never() {
    script(|it| {
        it.spawn();
        it.ask(Command::Cancel).get();
        it.chat();
        it.ask(Command::Cancel).get();
        let child = it.stuck_child();
        it.ask(Command::Cancel);
        it.ask(Command::Cancel);
        assert_eq!(it.metadata(ROOT, "stoppedTasks"), [json!([child.task])]);
    });
}

#[test]
fn a_tree_is_deleted_only_once_its_children_have_stopped_and_then_refuses_everything() {
    script(|it| {
        let child = it.stuck_child();
        let early = it.ask(Command::Delete);
        it.fire_timers();
        assert_eq!(early.refusal(), Refusal::StopTimeout);
        it.end_command(child.id);
        it.ask(Command::Delete).get();
        assert_eq!(it.say().result().err(), Some(Error::no_session(ROOT)));
    });
}
