//! A parent's calls, its limits, and what it reads and tells.

use std::sync::Arc;

use chrono::DateTime;
use entity::agent::McpTool;
use entity::warning::Warning;
use entity::{PermissionLevel, Role, image};
use protocol::content::Image;
use protocol::wire::{Decision, Event, SessionPatch};

use super::*;
use crate::session::PromptAnswer;
use crate::session::parent::SessionCommand;

/// Answers the open job that reads the project.
fn give_project(it: &mut Script, text: &str) {
    let ParentJobResult::Project(request, mut project) = it.run_job() else { panic!("another job") };
    project.files.instructions = text.into();
    project.types.warnings = vec![Warning::FolderCut { path: format!("warning {text}"), limit: 1 }];
    it.give(ParentJobResult::Project(request, project));
}

/// An answer to a prompt that was never asked, which makes the parent load the child.
pub(super) fn answer_no_prompt(it: &mut Script, child: SessionId) -> Reply<wire::Answered> {
    let decision = Decision { request_id: "none".into(), approved: true, reason: None, remember: None };
    let answer = PromptAnswer::Decision(decision.into());
    it.ask(|responder| Command::ForSession(child, SessionCommand::Answer(answer, responder)))
}

#[test]
fn the_model_is_first_called_when_the_project_is_read_and_its_instructions_then_stay() {
    script(|it| {
        it.holds_jobs = true;
        it.say();
        assert!(!it.is_asking(ROOT));
        give_project(it, "FIRST");
        assert!(it.is_asking(ROOT));

        let unknown = it.tool("spawn_subagent", json!({"agent_type": "newer", "task": "work"}));
        give_project(it, "SECOND");
        assert_eq!((unknown.refusal(), it.count_said(ROOT, "warning SECOND")), (Refusal::UnknownAgentType, 0));
        let child = it.spawn();
        assert!([ROOT, child.id].iter().all(|session| it.disk.agents[session].prompt.contains("FIRST")));
    });
}

#[test]
fn a_first_spawn_waits_for_the_project_and_the_prompt_is_of_that_moment() {
    script(|it| {
        let (name, server, tool) = ("mcp__a__b".into(), "a".into(), "b".into());
        let tools = vec![Arc::new(McpTool { name, server, tool, parameters: json!({}), ..McpTool::default() })];
        it.disk.agents.get_mut(&ROOT).unwrap().mcp_tools = tools.clone();
        it.restart();
        let patch = SessionPatch { title: None, permission_level: Some(PermissionLevel::Full) };
        let updated = it.ask(|responder| Command::Update(patch.into(), responder));
        assert_eq!(updated.get().permission_level, PermissionLevel::Full);
        it.memory.parent.conversation.row.updated_at = DateTime::UNIX_EPOCH;

        it.holds_jobs = true;
        let spawn = it.try_spawn();
        assert!(spawn.is_open());
        give_project(it, "RULES");
        let (child, parent) = (spawn.child(), &it.disk.agents[&ROOT]);
        assert!(it.disk.agents[&child.id].prompt.contains("RULES"));
        assert!(!parent.prompt.contains("1970") && !parent.prompt.contains("session is read-only"));
        assert_eq!((&parent.mcp_tools, it.count_said(ROOT, "warning RULES")), (&tools, 1));
    });
}

#[test]
fn a_message_keeps_its_event_id_and_its_images_and_is_queued_only_behind_a_run() {
    script(|it| {
        let info = image::Info { id: "ID".into(), media_type: "image/png".into(), width: 1, height: 1, bytes: 1 };
        let queued = |it: &Script| {
            let saved = |event: &Event| match event {
                Event::UserMessageSaved { queued, .. } => Some(queued.is_some()),
                _ => None,
            };
            Vec::from_iter(it.events.iter().filter_map(saved))
        };
        it.say();
        let message = NewMessage { content: "look".into(), event_id: Some("EVENT".into()) };
        it.ask(|responder| Command::Send(message, vec![Image { info: info.clone(), data: "x".into() }], responder));
        assert_eq!(queued(it), [false, true]);
        assert_eq!([it.metadata(ROOT, "eventId"), it.metadata(ROOT, "images")], [[json!("EVENT")], [json!([info])]]);
    });
}

#[test]
fn a_call_that_imported_history_left_open_gets_its_result_on_loading() {
    script(|it| {
        it.say();
        it.model_calls(ROOT, "read_file", json!({"path": "a"}));
        it.disk.sessions.get_mut(&ROOT).unwrap().run = None;
        it.restart();
        assert_eq!(it.disk.history(ROOT).last().unwrap().role, Role::Tool);
    });
}

#[test]
fn a_command_for_a_child_that_cannot_be_loaded_is_refused_with_the_cause() {
    script(|it| assert_eq!(answer_no_prompt(it, SessionId(99)).refusal(), Refusal::NotFound));
}

#[test]
fn the_parent_is_told_of_each_thing_that_the_user_does_to_a_child() {
    script(|it| {
        it.chat();
        let child = it.spawn();
        it.tool("subagent_followup", json!({"child_session_id": child.id, "task": "note", "interrupt": false}));
        it.follow_up(child);
        it.cancel(child, false);
        it.follow_up(child);
        let actions = Vec::from_iter(it.metadata(ROOT, "steered").into_iter().map(|mut told| told["action"].take()));
        assert_eq!(actions, ["spawn", "hint", "correct", "cancel", "followup"]);
    });
}

#[test]
fn a_check_delivers_only_its_own_outcome_and_only_to_a_client_that_is_still_there() {
    script(|it| {
        it.chat();
        it.is_user = true;
        let (first, second) = (it.finished_child(), it.finished_child());
        drop(it.post_tool("check_subagent", json!({"task_id": first.task})));
        it.tool("check_subagent", json!({"task_id": second.task}));
        assert_eq!(it.records(), ["COMPLETED PENDING", "COMPLETED DELIVERED"]);
        assert_eq!(it.tool("check_subagent", json!({})).get()["older_left_out"], false);
    });
}

#[test]
fn a_wait_ends_when_its_condition_holds_and_not_before() {
    script(|it| {
        let (first, second) = (it.spawn(), it.spawn());
        let [all, any] = ["all", "any"].map(|until| it.tool("wait_subagents", json!({"until": until})));
        assert!(any.is_open());
        it.answer(first.id);
        assert!(all.is_open());
        assert_eq!(any.get()["results"][0]["task_id"], json!(first.task));
        it.answer(second.id);
        assert_eq!(all.get().get("interrupted_by_user"), None);
    });
}

#[test]
fn open_requests_are_limited_and_a_wait_whose_client_has_gone_frees_its_place() {
    script_with(json!({"max_open_requests": 1}), |it| {
        it.spawn();
        let wait = it.tool("wait_subagents", json!({}));
        assert_eq!(it.try_spawn().refusal(), Refusal::LimitReached);
        drop(wait);
        it.command(Command::Wake);
        it.spawn();
    });
}

#[test]
fn nothing_starts_while_too_many_outcomes_are_undelivered() {
    script_with(json!({"max_pending_outcomes": 1}), |it| {
        let child = it.finished_child();
        assert_eq!([it.try_spawn(), it.follow_up(child)].map(Reply::refusal), [Refusal::LimitReached; 2]);
        it.tool("wait_subagents", json!({})).get();
        it.spawn();
    });
}

#[test]
fn a_task_that_ends_while_its_row_is_read_is_reported_as_it_ended() {
    script(|it| {
        let old = it.spawn();
        let new = it.follow_up(old).child();
        it.holds_jobs = true;
        let cancel = it.cancel(old, false);
        let still_running = it.run_job();
        it.answer(new.id);
        it.tool("wait_subagents", json!({})).get();
        it.give(still_running);
        it.release_jobs();
        let outcome = cancel.get();
        assert_eq!([&outcome["task_id"], &outcome["status"]], [&json!(new.task), &json!("COMPLETED")]);
    });
}
