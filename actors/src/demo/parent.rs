//! The parent's part: start three children, notice the one that strays, correct it, and put the reports together.

use std::sync::Arc;

use llm::Entry;
use serde_json::{Value, json};

use super::ScriptedReply;
use super::children::{CORRECTION, LOOSE_ENDS, MAP, OUTLINE, STRAY_WORD};

const PARTS: [(&str, &str); 3] = [("What is here", MAP), ("How it is built", OUTLINE), ("Loose ends", LOOSE_ENDS)];
/// The place in `PARTS` of the child that heads the wrong way.
const STRAY: usize = 2;
const FIRST_LOOK_SECONDS: f64 = 3.5;
const NEXT_LOOK_SECONDS: f64 = 1.0;
const QUOTED_WORDS: usize = 12;

/// What has happened since the script last began.
#[derive(Default)]
struct Play {
    spawns: Vec<Value>,
    waits: Vec<Value>,
    followup: Option<Value>,
    outcomes: Vec<Value>,
    /// The user has written since the last reply.
    addressed: bool,
}

pub(super) fn reply(history: &[Arc<Entry>]) -> ScriptedReply {
    let play = Play::read(history);
    let mut reply = play.next();
    if play.addressed && !play.spawns.is_empty() {
        let heard = "Your message reached me in mid-run. A model would act on it now, but a script can only carry on.";
        reply.text = format!("{heard}\n\n{}", reply.text).trim_end().into();
    }
    reply
}

impl Play {
    fn read(history: &[Arc<Entry>]) -> Self {
        let mut play = Self::default();
        let mut open = [].iter();
        for entry in history {
            match &**entry {
                // An answer, or a reply that a stop cut short. The next message begins the script again.
                Entry::Assistant { calls, .. } if calls.is_empty() => play = Self::default(),
                Entry::Assistant { calls, .. } => (open, play.addressed) = (calls.iter(), false),
                Entry::Tool(result) => match (open.next(), serde_json::from_str::<Value>(&result.content.text)) {
                    (Some(call), Ok(result)) => play.record(&call.name, result),
                    // Only a call that a stop cut short has a result that is not JSON.
                    _ => play = Self::default(),
                },
                Entry::User(content) => {
                    match content.text.lines().find_map(|line| serde_json::from_str::<Vec<Value>>(line).ok()) {
                        Some(notice) => play.outcomes.extend(notice),
                        None => play.addressed = true,
                    }
                }
            }
        }
        play
    }

    fn record(&mut self, tool: &str, result: Value) {
        self.outcomes.extend(result["results"].as_array().into_iter().flatten().cloned());
        match tool {
            "spawn_subagent" => self.spawns.push(result),
            "subagent_followup" => self.followup = Some(result),
            _ => self.waits.push(result),
        }
    }

    fn next(&self) -> ScriptedReply {
        let Some(stray) = self.spawns.get(STRAY) else { return opening() };
        let Some(last_wait) = self.waits.last() else {
            let text = "They are working side by side. I will look in on them in a moment.";
            return ScriptedReply::say(text).call("wait_subagents", json!({ "timeout_seconds": FIRST_LOOK_SECONDS }));
        };
        if self.followup.is_none() && stray["success"] == true {
            let mut running = last_wait["background_subagents"].as_array().into_iter().flatten();
            let progress = running.find(|progress| progress["task_id"] == stray["task_id"]);
            return match progress.map(|progress| progress["recent_output"].as_str().unwrap_or_default()) {
                Some(output) if !output.contains(STRAY_WORD) => {
                    ScriptedReply::default().call("wait_subagents", json!({ "timeout_seconds": NEXT_LOOK_SECONDS }))
                }
                output => correct(stray, output),
            };
        }
        let awaited = (0..PARTS.len()).any(|part| self.task(part)["success"] == true && self.outcome(part).is_none());
        // A wait that found nothing left running ends the script, even if a report never came.
        let drained = self.waits.len() > 1 && last_wait["all_completed"] == true && last_wait["completed"] == 0;
        if awaited && !drained {
            return ScriptedReply::default().call("wait_subagents", json!({}));
        }
        ScriptedReply::say(self.answer())
    }

    /// The result of the call that started the part's latest task.
    fn task(&self, part: usize) -> &Value {
        self.followup.as_ref().filter(|_| part == STRAY).unwrap_or(&self.spawns[part])
    }

    fn outcome(&self, part: usize) -> Option<&Value> {
        self.outcomes.iter().find(|outcome| outcome["task_id"] == self.task(part)["task_id"])
    }

    fn answer(&self) -> String {
        let mut answer = String::from("# A tour of this folder\n");
        for (part, (heading, _)) in PARTS.iter().enumerate() {
            let outcome = self.outcome(part).unwrap_or(self.task(part));
            let report = match (outcome["error"].as_str(), outcome["result"].as_str()) {
                (None, Some(report)) => report.into(),
                (error, _) => format!("No report came. {}", error.unwrap_or("The subagent was stopped.")),
            };
            answer += &format!("\n## {heading}\n\n{report}\n");
        }
        answer += "\n---\n\nThis was the scripted demo, not a model. The subagents, their searches and the text they \
                   quote were real. ";
        if self.followup.as_ref().is_some_and(|followup| followup["corrected"] == true) {
            answer += "So was the correction: the stray run was stopped, and only its new report was delivered. ";
        }
        if let Some(file) = self.followup.as_ref().and_then(|followup| followup["rewound"][0].as_str()) {
            answer += &format!("The rewind took back `{file}`, which that run had written. ");
        }
        answer + "Set `MIDCOURSE_MODEL` to give your own task to a real model."
    }
}

fn opening() -> ScriptedReply {
    let text = "I am the scripted demo, not a model, so whatever you ask I give a tour of this folder. Three real \
                subagents will read it. Watch the third: it is about to go wrong.";
    let spawn = |reply: ScriptedReply, (part, (_, task)): (usize, &(&str, &str))| {
        let agent_type = if part == STRAY { "coder" } else { "researcher" };
        reply.call("spawn_subagent", json!({ "agent_type": agent_type, "task": task }))
    };
    PARTS.iter().enumerate().fold(ScriptedReply::say(text), spawn)
}

fn correct(stray: &Value, output: Option<&str>) -> ScriptedReply {
    let child = &stray["child_session_id"];
    let text = match output {
        Some(output) => {
            let words = Vec::from_iter(output.split_whitespace());
            let quote = words[words.len().saturating_sub(QUOTED_WORDS)..].join(" ");
            format!(
                "Subagent #{child} has drifted into licences: “…{quote}…” I will correct it now, in mid-run, and take its edits back."
            )
        }
        None => format!("Subagent #{child} ended without finding the loose ends. I will follow up."),
    };
    ScriptedReply::say(text)
        .call("subagent_followup", json!({ "child_session_id": child, "task": CORRECTION, "rewind": true }))
}
