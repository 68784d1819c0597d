//! A model that drives itself: it plays parents and children, and chooses each reply at random.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::clock::Clock;
use crate::rig::{Provider, Turn};

/// A tool's name and arguments.
pub type Call = (&'static str, Value);

pub async fn play(provider: Provider, clock: Clock, seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    for number in 0_u64.. {
        let turn = provider.next("chaos").await;
        clock.tick();
        tokio::spawn(reply(turn, number, StdRng::seed_from_u64(random.random()), clock.clone()));
    }
}

/// Every reply begins with a draft that only it has, and an answer ends with the same number.
async fn reply(mut turn: Turn, number: u64, mut random: StdRng, clock: Clock) {
    turn.say(&format!("draft {number}, ")).await;
    // Some replies stay open long enough to be corrected or cancelled.
    clock.after(*[0, 0, 0, 2, 20].choose(&mut random).unwrap()).await;

    let is_parent =
        turn.body["tools"].as_array().into_iter().flatten().any(|tool| tool["function"]["name"] == "subagent_followup");
    let results = turn.messages().iter().filter_map(|message| serde_json::from_str(message["content"].as_str()?).ok());
    let results: Vec<Value> = results.collect();
    let count = if clock.has_ended() { 0 } else { *[0, 1, 1, 2].choose(&mut random).unwrap() };
    let names = (0..count).map(|place| format!("reply-{number}-{place}"));
    let call = |name: String| match is_parent && random.random_ratio(5, 6) {
        true => steer(&name, &results, &mut random),
        false => work(&name, &mut random),
    };
    match names.map(call).collect::<Vec<_>>() {
        calls if calls.is_empty() => turn.finish(&format!("answer {number}")).await,
        calls => turn.calls(&calls).await,
    }
    clock.tick();
}

/// A call of one of the five tools, about one of the latest tasks in `results`. No other task has this `name`.
pub fn steer(name: &str, results: &[Value], random: &mut StdRng) -> Call {
    let latest: Vec<_> = results.iter().rev().filter(|result| result["status"] == "RUNNING").take(3).collect();
    let task = format!("[[chaos]] {name}");
    match (latest.choose(random), random.random_range(0..14)) {
        (None, _) | (_, 0..3) => ("spawn_subagent", json!({"agent_type": "coder", "task": task})),
        (Some(known), 3..6) => {
            ("subagent_followup", json!({"child_session_id": known["child_session_id"], "task": task}))
        }
        (Some(known), 6) => ("cancel_subagent", json!({"task_id": known["task_id"]})),
        (Some(known), 7) => ("check_subagent", json!({"task_id": known["task_id"]})),
        (Some(known), 10 | 11) => (
            "subagent_followup",
            json!({"child_session_id": known["child_session_id"], "task": task, "interrupt": false}),
        ),
        (Some(known), 12) => {
            ("subagent_followup", json!({"child_session_id": known["child_session_id"], "task": task, "rewind": true}))
        }
        (Some(known), 13) => ("cancel_subagent", json!({"task_id": known["task_id"], "rewind": true})),
        (_, 8) => ("wait_subagents", json!({"until": "any", "timeout_seconds": 0.2})),
        _ => ("wait_subagents", json!({"until": "all", "timeout_seconds": 0.2})),
    }
}

/// A call with a side effect that bears this `name`. Each command leaves an orphan behind, and its name where no
/// rewind reaches.
fn work(name: &str, random: &mut StdRng) -> Call {
    let command = format!("exec 3<>alive; (sleep 600 &); echo {name} >>../ran");
    match random.random_range(0..4) {
        0 => ("write_file", json!({"path": name, "content": name})),
        1 => ("shell", json!({"command": format!("{command}; sleep 600"), "timeout_seconds": 0.5})),
        _ => ("shell", json!({"command": command})),
    }
}
