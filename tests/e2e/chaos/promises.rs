//! Compares what the server has stored with what its clients were told and what its commands did.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::clients::{Client, Role};
use crate::rig::Api;

/// How often each kind of thing has happened, which shows what a run has covered.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<String, usize>);

impl Tally {
    pub fn add(&mut self, what: &str, count: usize) {
        *self.0.entry(what.into()).or_default() += count;
    }
}

pub async fn check(api: &Api, clients: &[Client], frames: &[Value], workspace: &Path, tally: &mut Tally) {
    let (mut all_messages, mut all_executions, mut all_told) = (Vec::new(), Vec::new(), Vec::new());
    for client in clients {
        let messages = transcript(api, &json!(client.session)).await;
        let executions = items(&api.executions(client.session).await).to_vec();
        let said = messages.iter().filter(|message| message["role"] == "USER");
        let said: Vec<_> = said.map(|message| (message["content"].clone(), message["id"].clone())).collect();
        assert_eq!(said, client.messages, "each acknowledged message is stored once, in order");
        tally.add("acknowledged messages", said.len());

        let told = if client.role == Role::Program { client.results.clone() } else { told_in(&messages) };
        check_started_once(&executions, &told);
        for execution in &executions {
            check_delivered_once(execution, &told, tally);
        }
        for child in items(&api.get(&format!("/sessions/{}/subagents", client.session)).await) {
            all_messages.extend(transcript(api, &child["id"]).await);
        }
        check_hints_stored_once(&told, &all_messages, tally);
        all_messages.extend(messages);
        all_executions.extend(executions);
        all_told.extend(told);
    }
    check_events_were_true(frames, &all_messages, &all_executions, tally);
    check_side_effects(&all_messages, &all_told, workspace, tally);
}

/// Also checks that every call has one result, in call order.
async fn transcript(api: &Api, session: &Value) -> Vec<Value> {
    let page = api.get(&format!("/sessions/{session}/messages?roundLimit=2000")).await;
    assert_eq!(page["hasMore"], false);
    let messages = items(&page["messages"]);
    let calls: Vec<_> =
        messages.iter().flat_map(|message| items(&message["toolCalls"])).map(|call| &call["id"]).collect();
    let results = messages.iter().filter(|message| message["role"] == "TOOL").map(|message| &message["toolCallId"]);
    assert_eq!(calls, results.collect::<Vec<_>>(), "the calls and results of session {session}");
    messages.to_vec()
}

/// What a parent's model was told, in order: its tools' results, and each notice in the shape of a wait's result.
fn told_in(messages: &[Value]) -> Vec<Value> {
    let told = |message: &Value| match items(&message["metadata"]["subagentOutcomes"]) {
        [] => serde_json::from_str(message["content"].as_str()?).ok(),
        briefs => Some(json!({"results": Value::from_iter(briefs.iter().map(|it| json!({"task_id": it["taskId"]})))})),
    };
    messages.iter().filter_map(told).collect()
}

fn check_started_once(executions: &[Value], told: &[Value]) {
    // A check of a running task says `RUNNING` too, but with its progress.
    let started = told
        .iter()
        .filter(|result| result["status"] == "RUNNING" && result.get("rounds").is_none() && result["hinted"] != true);
    let mut started: HashSet<_> = started.map(|result| &result["task_id"]).collect();
    let mut tasks = HashSet::new();
    for execution in executions {
        assert!(tasks.insert(&execution["taskDescription"]), "started twice: {execution:#}");
        // A parent that is stopped as it starts a child never hears of that child.
        let is_known = started.remove(&execution["id"]) || execution["endReason"] == "PARENT_STOPPED";
        assert!(is_known, "no call's result tells of {execution:#}");
    }
    assert!(started.is_empty(), "the tasks {started:?} are lost");
}

fn check_hints_stored_once(told: &[Value], childrens: &[Value], tally: &mut Tally) {
    let hints: Vec<_> = childrens.iter().filter(|message| message["metadata"]["hint"] == true).collect();
    let distinct: HashSet<_> = hints.iter().map(|hint| &hint["content"]).collect();
    let acknowledged = told.iter().filter(|result| result["hinted"] == true).count();
    assert!(
        distinct.len() == hints.len() && acknowledged <= hints.len(),
        "{acknowledged} hints were acknowledged: {hints:#?}"
    );
    assert!(hints.iter().all(|hint| hint["metadata"]["queued"] != true), "a hint still waits: {hints:#?}");
    tally.add("hints", acknowledged);
}

fn check_delivered_once(execution: &Value, told: &[Value], tally: &mut Tally) {
    let is_about = |outcome: &Value| outcome["task_id"] == execution["id"] && outcome["status"] != "RUNNING";
    // A check or a cancel asks for an outcome, and may read it again. A wait or a notice hands it over unasked.
    let mentions = told.iter().flat_map(|result| {
        let unasked = items(&result["results"]).iter().filter(|outcome| is_about(outcome)).map(|_| "unasked");
        unasked.chain(is_about(result).then_some("asked"))
    });
    let mentions: Vec<_> = mentions.collect();
    let word = |field: &str| execution[field].as_str().unwrap_or("-");
    let is_kept = match (word("deliveryStatus"), mentions.as_slice()) {
        ("DELIVERED", [_, later @ ..]) | ("SUPPRESSED", later) => !later.contains(&"unasked"),
        _ => false,
    };
    assert!(is_kept, "the parent was told {mentions:?} of {execution:#}");

    if word("status") == "COMPLETED" {
        let number = word("result").rsplit(' ').next().unwrap();
        assert_eq!(word("result"), format!("draft {number}, answer {number}"), "a result is one whole reply");
    }
    tally.add(&["status", "endReason", "deliveryStatus"].map(word).join(" "), 1);
}

/// A message that a watcher was sent is stored as it was sent, and an execution that it saw end has not changed.
fn check_events_were_true(frames: &[Value], messages: &[Value], executions: &[Value], tally: &mut Tally) {
    let by_id = |rows: &'_ [Value]| rows.iter().map(|row| (row["id"].clone(), row.clone())).collect::<HashMap<_, _>>();
    let (messages, executions) = (by_id(messages), by_id(executions));
    for frame in frames {
        let (seen, stored, fields) = match (&frame["data"]["message"], &frame["data"]["execution"]) {
            (seen, _) if frame["type"] == "message_saved" => (seen, &messages, ["role", "content", "toolCalls"]),
            (_, seen) if seen["completedAt"].is_string() => (seen, &executions, ["status", "endReason", "result"]),
            _ => continue,
        };
        let stored = stored.get(&seen["id"]).unwrap_or_else(|| panic!("lost: {seen:#}"));
        assert_eq!(fields.map(|field| &seen[field]), fields.map(|field| &stored[field]), "changed: {stored:#}");
        tally.add("events", 1);
    }
}

/// No command has run twice or without being stored, and whatever has a successful result has happened.
fn check_side_effects(messages: &[Value], told: &[Value], workspace: &Path, tally: &mut Tally) {
    let log = fs::read_to_string(workspace.with_file_name("ran")).unwrap_or_default();
    let mut ran = HashSet::new();
    for name in log.lines() {
        assert!(ran.insert(name), "the command {name} has run twice");
    }
    tally.add("commands", ran.len());

    // Every rewind tells its child which files it took back. A file is there if, and only if, no such notice names it.
    let taken_back = messages.iter().flat_map(|message| items(&message["metadata"]["rewound"]["paths"]));
    // An idle child's notice waits unseen in its inbox, but then the caller's reply has the list.
    let replied = told.iter().flat_map(|result| items(&result["rewound"]));
    let taken_back: HashSet<_> = taken_back.chain(replied).filter_map(Value::as_str).collect();
    tally.add("files taken back", taken_back.len());
    let results: HashMap<_, _> = messages.iter().map(|message| (&message["toolCallId"], message)).collect();
    for call in messages.iter().flat_map(|message| items(&message["toolCalls"])) {
        let (arguments, result) = (call["function"]["arguments"].as_str().unwrap(), results[&call["id"]]);
        let name = arguments.split([' ', '"']).find(|word| word.starts_with("reply-")).unwrap_or_default();
        let has_happened = match call["function"]["name"].as_str().unwrap() {
            "shell" => ran.remove(name),
            "write_file" => {
                fs::read_to_string(workspace.join(name)).is_ok_and(|content| content == name)
                    != taken_back.contains(name)
                    || result["metadata"]["status"] == "error"
            }
            _ => continue,
        };
        assert!(has_happened || result["metadata"]["status"] == "error", "{call:#} did nothing: {result:#}");
        tally.add("unknown outcomes", result["content"].as_str().unwrap().matches("outcome unknown").count());
    }
    assert!(ran.is_empty(), "no call is stored for the commands {ran:?}");
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
