//! The parent's part: start three children, notice the one that strays, correct it, and put the reports together.

use std::sync::Arc;

use llm::Entry;
use protocol::text::last_chars;
use serde_json::{Value, json};

use super::ScriptedReply;
use super::children::{CORRECTION, LOOSE_ENDS, MAP, OUTLINE, STRAY_WORD};
use super::language::{Language, Words, worded};

const PARTS: [(Words, Words); 3] = [
    (["What is here", "这里有什么"], MAP),
    (["How it is built", "它的结构"], OUTLINE),
    (["Loose ends", "未了事项"], LOOSE_ENDS),
];
/// The place in `PARTS` of the child that heads the wrong way.
const STRAY: usize = 2;
const FIRST_LOOK_SECONDS: f64 = 3.5;
const NEXT_LOOK_SECONDS: f64 = 1.0;
const QUOTED_WORDS: usize = 12;
const QUOTED_CHINESE_CHARACTERS: usize = 24;

/// What has happened since the script last began.
#[derive(Default)]
struct Play {
    spawns: Vec<Value>,
    waits: Vec<Value>,
    followup: Option<Value>,
    outcomes: Vec<Value>,
    /// The user has written since the last reply.
    addressed: bool,
    /// That of the message with which it began.
    language: Language,
}

pub(super) fn reply(history: &[Arc<Entry>]) -> ScriptedReply {
    let play = Play::read(history);
    let (mut reply, language) = (play.next(), play.language);
    if play.addressed && !play.spawns.is_empty() {
        let heard = language.pick([
            "Your message reached me in mid-run. A model would act on it now, but a script can only carry on.",
            "我在运行途中收到了你的消息。真正的模型此刻会照办，而脚本只能继续往下演。",
        ]);
        reply.text = format!("{heard}\n\n{}", reply.text).trim_end().into();
    }
    reply
}

impl Play {
    fn read(history: &[Arc<Entry>]) -> Self {
        let mut play = Self::default();
        let mut open = [].iter();
        for entry in history {
            let text = entry.text().decode();
            match &**entry {
                // An answer, or a reply that a stop cut short. The next message begins the script again.
                Entry::Assistant { calls, .. } if calls.is_empty() => play = Self::default(),
                Entry::Assistant { calls, .. } => (open, play.addressed) = (calls.iter(), false),
                Entry::Tool(_) => match (open.next(), serde_json::from_str::<Value>(&text)) {
                    (Some(call), Ok(result)) => play.record(&call.name, result),
                    // Only a call that a stop cut short has a result that is not JSON.
                    _ => play = Self::default(),
                },
                Entry::User(_) => match text.lines().find_map(|line| serde_json::from_str::<Vec<Value>>(line).ok()) {
                    Some(notice) => play.outcomes.extend(notice),
                    None if play.spawns.is_empty() => play.language = Language::of(&text),
                    None => play.addressed = true,
                },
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
        let language = self.language;
        let Some(stray) = self.spawns.get(STRAY) else { return opening(language) };
        let Some(last_wait) = self.waits.last() else {
            let text = language.pick([
                "They are working side by side. I will look in on them in a moment.",
                "它们正在并行工作。我过一会儿再来看看。",
            ]);
            return ScriptedReply::say(text).call("wait_subagents", json!({ "timeout_seconds": FIRST_LOOK_SECONDS }));
        };
        if self.followup.is_none() && stray["success"] == true {
            let mut running = last_wait["background_subagents"].as_array().into_iter().flatten();
            let progress = running.find(|progress| progress["task_id"] == stray["task_id"]);
            return match progress.map(|progress| progress["recent_output"].as_str().unwrap_or_default()) {
                Some(output) if !output.contains(language.pick(STRAY_WORD)) => {
                    ScriptedReply::default().call("wait_subagents", json!({ "timeout_seconds": NEXT_LOOK_SECONDS }))
                }
                output => correct(stray, output, language),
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
        let language = self.language;
        let mut answer = String::from(language.pick(["# A tour of this folder\n", "# 目录导览\n"]));
        for (part, (heading, _)) in PARTS.iter().enumerate() {
            let outcome = self.outcome(part).unwrap_or(self.task(part));
            let report = match (outcome["error"].as_str(), outcome["result"].as_str()) {
                (None, Some(report)) => report.into(),
                (error, _) => worded!(
                    language,
                    "No report came. {}",
                    "没有收到报告。{}",
                    error.unwrap_or(language.pick(["The subagent was stopped.", "子代理已被停止。"]))
                ),
            };
            answer += &format!("\n## {}\n\n{report}\n", language.pick(*heading));
        }
        answer += language.pick([
            "\n---\n\nThis was the scripted demo, not a model. The subagents, their searches and the text they \
                   quote were real. ",
            "\n---\n\n以上是脚本演示，并非模型。子代理、它们的搜索和引用的文字都是真实的。",
        ]);
        if self.followup.as_ref().is_some_and(|followup| followup["corrected"] == true) {
            answer += language.pick([
                "So was the correction: the stray run was stopped, and only its new report was delivered. ",
                "纠偏也是真实的：跑偏的那次运行被停止，送达的只有新的报告。",
            ]);
        }
        if let Some(file) = self.followup.as_ref().and_then(|followup| followup["rewound"][0].as_str()) {
            answer += &worded!(
                language,
                "The rewind took back `{file}`, which that run had written. ",
                "回退撤销了那次运行写下的 `{file}`。"
            );
        }
        answer
            + language.pick([
                "Set `MIDCOURSE_MODEL` to give your own task to a real model.",
                "设置 `MIDCOURSE_MODEL`，即可把你自己的任务交给真正的模型。",
            ])
    }
}

fn opening(language: Language) -> ScriptedReply {
    let text = language.pick([
        "I am the scripted demo, not a model, so whatever you ask I give a tour of this folder. Three real \
                subagents will read it. Watch the third: it is about to go wrong.",
        "我是脚本演示，不是模型，所以无论你问什么，我都只会带你浏览这个目录。三个真实的子代理将去阅读它。\
                请留意第三个：它马上就要跑偏了。",
    ]);
    let spawn = |reply: ScriptedReply, (part, (_, task)): (usize, &(Words, Words))| {
        let agent_type = if part == STRAY { "coder" } else { "researcher" };
        reply.call("spawn_subagent", json!({ "agent_type": agent_type, "task": language.pick(*task) }))
    };
    PARTS.iter().enumerate().fold(ScriptedReply::say(text), spawn)
}

fn correct(stray: &Value, output: Option<&str>, language: Language) -> ScriptedReply {
    let child = &stray["child_session_id"];
    let text = match output {
        Some(output) => {
            let words = Vec::from_iter(output.split_whitespace());
            let quote = match language {
                Language::English => words[words.len().saturating_sub(QUOTED_WORDS)..].join(" "),
                Language::Chinese => last_chars(&words.join(" "), QUOTED_CHINESE_CHARACTERS).into(),
            };
            worded!(
                language,
                "The third subagent has drifted into licences: “…{quote}…” I will correct it now, in mid-run, and take its edits back.",
                "第三个子代理跑偏到许可证上去了：“…{quote}…”我现在就在它运行途中纠正它，并撤销它的改动。"
            )
        }
        None => worded!(
            language,
            "The third subagent ended without finding the loose ends. I will follow up.",
            "第三个子代理没找到未了事项就结束了。我来追加任务。"
        ),
    };
    ScriptedReply::say(text).call(
        "subagent_followup",
        json!({ "child_session_id": child, "task": language.pick(CORRECTION), "rewind": true }),
    )
}
