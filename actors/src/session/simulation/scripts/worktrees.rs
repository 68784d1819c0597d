//! Making a child's worktree, committing there, and applying or discarding its work.

use entity::ExecutionMode;
use entity::agent::Worktree;
use entity::execution::{Branch, BranchState};

use super::*;
use crate::session::parent::WorktreeAction::{self, Apply, Discard};

fn arguments() -> Value {
    json!({"agent_type": "coder", "task": "work", "isolation": "worktree"})
}

/// Leaves the job that makes the worktree open, if it comes to that.
fn begin_spawn(it: &mut Script) -> Reply<Value> {
    it.holds_jobs = true;
    let spawn = it.tool("spawn_subagent", arguments());
    if matches!(it.memory.jobs.lock()[..], [ParentJob::Project(_)]) {
        it.make(Move::ParentJob);
    }
    it.settle();
    spawn
}

fn make_worktree(it: &mut Script) {
    let ParentJob::Worktree(request, agent, _) = it.take_job() else { panic!("another job") };
    let worktree = Worktree { branch: "BRANCH".into(), ..Worktree::default() };
    it.give(ParentJobResult::Worktree(request, agent, Ok(Box::new(worktree))));
}

fn spawn(it: &mut Script) -> Child {
    let spawn = begin_spawn(it);
    make_worktree(it);
    it.release_jobs();
    spawn.child()
}

fn commit(it: &mut Script, child: Child) {
    it.run(child.id).commit.take().expect("a commit").send(Branch::default()).unwrap();
    it.settle();
}

fn finished(it: &mut Script) -> Child {
    let child = spawn(it);
    it.answer(child.id);
    commit(it, child);
    child
}

fn act(it: &mut Script, child: Child, action: WorktreeAction) -> Reply<Value> {
    it.ask(|responder| Command::Changes(ChangesCommand::Worktree(child.task, action), responder))
}

#[test]
fn a_correction_carries_on_in_the_worktree_and_a_follow_up_waits_for_the_commit() {
    script(|it| {
        let child = spawn(it);
        assert_eq!(it.follow_up(child).get()["branch"], "BRANCH");
        it.answer(child.id);
        let followup = it.follow_up(child);
        assert!(followup.is_open());
        commit(it, child);
        assert_eq!(followup.get()["corrected"], false);
        assert_eq!(it.records(), ["CANCELLED CORRECTED SUPPRESSED", "COMPLETED PENDING", "RUNNING PENDING"]);
    });
}

#[test]
fn a_run_that_panics_in_its_commit_says_that_the_work_is_not_on_its_branch() {
    script(|it| {
        let child = spawn(it);
        it.answer(child.id);
        it.panic_run(child.id);
        let outcome = it.tool("check_subagent", json!({"task_id": child.task})).get();
        assert_eq!([&outcome["status"], &outcome["branch"]], ["COMPLETED", "BRANCH"]);
        assert!(outcome["branch_error"].as_str().unwrap().contains("not committed"));
    });
}

#[test]
fn a_worktree_needs_the_server_and_either_the_sandbox_or_an_admin() {
    use ExecutionMode::{Cloud, Local};
    script(|it| {
        for (mode, sandboxed, is_admin, is_made) in [
            (Cloud, true, false, true),
            (Cloud, false, true, true),
            (Cloud, false, false, false),
            (Local, true, true, false),
        ] {
            it.disk.sessions.get_mut(&ROOT).unwrap().execution_mode = mode;
            (it.tree_services.sandboxed, it.disk.user_is_admin) = (sandboxed, is_admin);
            it.restart();
            assert_eq!(begin_spawn(it).is_open(), is_made, "{mode:?} {sandboxed} {is_admin}");
        }
    });
}

#[test]
fn a_spawn_that_is_made_again_after_a_crash_asks_for_the_same_worktree_and_the_next_for_another() {
    script(|it| {
        let wanted = |it: &Script| match &it.memory.jobs.lock()[..] {
            [ParentJob::Worktree(.., wanted)] => format!("{wanted:?}"),
            _ => panic!("other jobs"),
        };
        it.chat();
        begin_spawn(it);
        let clients = wanted(it);
        it.restart();
        it.chat();
        begin_spawn(it);
        assert_eq!(wanted(it), clients);

        it.restart();
        it.say();
        it.model_calls(ROOT, "spawn_subagent", arguments());
        let models = wanted(it);
        it.restart();
        assert_eq!(wanted(it), models);
        make_worktree(it);
        it.model_calls(ROOT, "spawn_subagent", arguments());
        assert_ne!(wanted(it), models);
    });
}

#[test]
fn a_worktree_in_the_making_holds_a_slot_and_is_removed_if_the_parent_stops() {
    script_with(json!({"max_subagents": 2}), |it| {
        let other = it.spawn();
        let spawn = begin_spawn(it);
        assert_eq!(it.try_spawn().refusal(), Refusal::LimitReached);
        it.answer(other.id);
        assert!(it.tool("wait_subagents", json!({})).is_open());
        it.ask(Command::Cancel).get();
        assert_eq!(spawn.refusal(), Refusal::Cancelled);
        make_worktree(it);
        assert!(matches!(it.take_job(), ParentJob::Discard(_)));
    });
}

#[test]
fn applying_waits_for_no_child_and_keeps_everything_else_from_its_own() {
    script(|it| {
        let (child, other) = (finished(it), finished(it));
        it.holds_jobs = true;
        let applied = act(it, child, Apply);
        let refusals = [act(it, child, Discard), it.undo(child), it.follow_up(child)].map(Reply::refusal);
        assert_eq!(refusals, [Refusal::CorrectionInProgress; 3]);
        assert!(it.tool("wait_subagents", json!({})).is_open());
        let followup = it.follow_up(other);
        it.release_jobs();
        applied.get();
        assert_eq!(it.disk.executions[&child.task].branch.as_ref().unwrap().state, BranchState::Applied);
        for running in [followup.child(), other] {
            assert!(matches!(act(it, running, Apply).result(), Err(Error::Conflict(_))));
        }
        assert_eq!(it.count_said(ROOT, "The user applied"), 0);
    });
}

#[test]
fn the_parent_is_told_what_the_user_applied_or_discarded_and_only_applying_ends_an_undo() {
    script(|it| {
        it.chat();
        for (action, state, words) in
            [(Apply, BranchState::Applied, "The user applied"), (Discard, BranchState::Discarded, "The user discarded")]
        {
            let child = finished(it);
            it.disk.executions.get_mut(&child.task).unwrap().is_undone = true;
            act(it, child, action).get();
            let row = &it.disk.executions[&child.task];
            assert_eq!((row.branch.as_ref().unwrap().state, row.is_undone), (state, action == Discard));
            assert_eq!(it.count_said(ROOT, words), 1);
            assert_eq!(
                it.metadata(ROOT, "branchChanged").pop(),
                Some(json!({"childSessionId": child.id, "state": state}))
            );
        }
    });
}

#[test]
fn a_refusal_to_apply_names_the_files() {
    script(|it| {
        let child = finished(it);
        it.holds_jobs = true;
        let applied = act(it, child, Apply);
        let ParentJob::Apply(request, _) = it.take_job() else { panic!("another job") };
        let text = json!({"code": Refusal::Conflict, "error": "They clash.", "files": ["a"]}).to_string();
        let output = ToolOutput { text, is_error: true, ..ToolOutput::default() };
        it.give(ParentJobResult::Applied(request, String::new(), Box::new(output)));
        let message = "They clash. `files`: [\"a\"]".into();
        assert_eq!(applied.result(), Err(Error::NotApplied { message, files: vec!["a".into()] }));
    });
}

#[test]
fn a_child_whose_worktree_is_discarded_takes_no_follow_up() {
    script(|it| {
        let child = finished(it);
        it.holds_jobs = true;
        let followup = it.follow_up(child);
        let ParentJobResult::Child(_, Ok(mut stored)) = it.run_job() else { panic!("another job") };
        stored.is_discarded = true;
        it.give(ParentJobResult::Child(child.id, Ok(stored)));
        assert_eq!(followup.refusal(), Refusal::InvalidArguments);
    });
}
