//! The slash commands.

use actors::Error;
use actors::wire::{Execution, MessagePage, ModelInfo, PermissionLevel, Session, SessionId, Status, Usage};
use clap::ValueEnum;
use protocol::changes::ChangesPage;
use reqwest::Method;
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::transcript;
use crate::settings::Permission;
use crate::steering::{self, Direction, Report};
use crate::terminal::{EntryKind, LogEntry, SlashCommand};
use crate::text;

const fn command(name: &'static str, arguments: &'static str, about: &'static str) -> SlashCommand {
    SlashCommand { name, arguments, about }
}

pub const ALL: &[SlashCommand] = &[
    command("help", "", "List the commands and the keys"),
    command("agents", "", "List the subagents"),
    command("hint", "N TEXT", "Tell a subagent something, and stop nothing"),
    command("correct", "N TEXT", "Stop a subagent, and have it do this instead"),
    command("rewind", "N [TEXT]", "Stop a subagent, take its changes back, and have it do this"),
    command("stop", "[N]", "Stop a subagent, or everything"),
    command("watch", "[N]", "Follow a subagent's work, or stop following"),
    command("diff", "[N]", "Show what has changed, or what a subagent has"),
    command("apply", "N", "Merge a subagent's worktree into this folder"),
    command("undo", "[N]", "Take back the latest turn's changes, or a subagent's"),
    command("redo", "[N]", "Bring back what was taken back"),
    command("model", "[NAME]", "List the models, or change to one"),
    command("permission", "[LEVEL]", "Show or set what needs no approval"),
    command("compact", "", "Summarize the older history now"),
    command("cost", "", "Show the tokens and the cost so far"),
    command("sessions", "[ID]", "List this folder's sessions, or change to one"),
    command("new", "", "Start another conversation"),
    command("open", "", "Open this session in the browser"),
    command("exit", "", "Leave. Whatever is running goes on"),
];

const KEYS: &str = "\
Enter sends. Alt-Enter, or \\ and Enter, starts a new line. ↑ and ↓ go through what you sent before. Tab completes \
a /command or an @file. Esc stops the turn. Ctrl-D leaves, and whatever is running goes on.";
const LISTED_SESSIONS: usize = 20;
const DIFF_LINES_PER_FILE: usize = 400;
const TASK_COLUMNS: usize = 60;

/// A path such as `/etc/hosts` begins a message, and so does any line with a space before its slash.
pub fn is_command(line: &str) -> bool {
    let word = line.split(char::is_whitespace).next().unwrap_or_default();
    word.strip_prefix('/').is_some_and(|name| name.chars().all(|letter| letter.is_ascii_alphabetic()))
}

impl Conversation {
    pub(super) async fn run_command(&mut self, line: &str) -> Result<(), Error> {
        let (name, rest) = first_word(&line[1..]);
        let name = if name.eq_ignore_ascii_case("quit") { "exit" } else { name };
        let known = ALL.iter().find(|command| command.name.eq_ignore_ascii_case(name));
        let command = known.ok_or_else(|| Error::Invalid(format!("There is no command /{name}. /help lists them.")))?;
        let (number, instruction) = first_word(rest);
        let fits = match command.arguments {
            "" => rest.is_empty(),
            "N" => !number.is_empty() && instruction.is_empty(),
            "N TEXT" => !instruction.is_empty(),
            "N [TEXT]" => !number.is_empty(),
            _ => instruction.is_empty(),
        };
        if !fits {
            return Err(Error::Invalid(format!("Use it as: /{} {}", command.name, command.arguments)));
        }
        let task = match command.arguments {
            "N" | "[N]" | "N TEXT" | "N [TEXT]" if !number.is_empty() => Some(self.task(number).await?),
            _ => None,
        };
        match (command.name, task) {
            ("hint" | "correct" | "rewind" | "stop", Some(task)) => self.steer(command.name, task, instruction).await?,
            ("stop", None) if self.tree.is_busy() => self.stop_turn(),
            ("stop", None) => self.report("Nothing is running."),
            ("watch", Some(task)) => self.watch(task.child_session_id).await?,
            ("watch", None) => self.tree.watched = None,
            ("agents", _) => self.list_agents(),
            ("diff", task) => self.diff(task).await?,
            ("apply", Some(task)) => {
                let (remote, _) = self.open().await?;
                self.request(async move { Ok(vec![report(&steering::apply(&remote, &task).await?)]) });
            }
            ("undo", task) => self.take_back(task, Direction::Undo).await?,
            ("redo", task) => self.take_back(task, Direction::Redo).await?,
            ("model", _) => self.model(rest).await?,
            ("permission", _) => self.permission(rest).await?,
            ("compact", _) => {
                let (remote, id) = self.open().await?;
                remote.trigger::<Session>(&format!("/sessions/{id}/compact")).await?;
            }
            ("cost", _) => self.cost().await?,
            ("sessions", _) => self.sessions(rest).await?,
            ("new", _) => {
                let left = self.session.as_ref().map(|session| format!(" /sessions {} goes back.", session.id));
                self.forget_session();
                self.report(&format!("This is a new conversation.{}", left.unwrap_or_default()));
            }
            ("open", _) => {
                let link = self.server.open_desktop(self.session.as_ref().map(|session| session.id)).await?;
                self.console.log(LogEntry::new(EntryKind::Link, "", &link));
            }
            ("exit", _) => self.has_input_ended = true,
            _ => self.help(),
        }
        Ok(())
    }

    async fn task(&mut self, number: &str) -> Result<Execution, Error> {
        if self.session.is_some() {
            self.open().await?;
        }
        self.tree
            .task_of(number)
            .cloned()
            .ok_or_else(|| Error::Invalid(format!("There is no subagent {number}. /agents lists their numbers.")))
    }

    /// What starts or stops shows by its events, so only the rest is reported here.
    async fn steer(&mut self, action: &'static str, task: Execution, instruction: &str) -> Result<(), Error> {
        let (remote, parent) = self.open().await?;
        let (tool, mut arguments) = match instruction {
            "" => ("cancel_subagent", json!({"task_id": task.id})),
            _ => ("subagent_followup", json!({"child_session_id": task.child_session_id, "task": instruction})),
        };
        let name = self.tree.name(task.child_session_id);
        match action {
            "hint" => arguments["interrupt"] = false.into(),
            "rewind" => arguments["rewind"] = true.into(),
            // A cancel would deliver the outcome here, and the parent would never get it.
            "stop" if task.status != Status::Running => return Err(Error::Invalid(format!("{name} is not running."))),
            _ => {}
        }
        self.request(async move {
            let reply = remote.steer(parent, tool, &arguments).await?;
            Ok(match action {
                "rewind" => {
                    let unread = |_| Error::Unavailable("The server did not say what it took back. See /diff.".into());
                    vec![taken_back(steering::report(serde_json::from_value(reply).map_err(unread)?, Direction::Undo))]
                }
                _ if reply["hinted"] == true => vec![report(&format!("{name} reads that before its next model call."))],
                _ => Vec::new(),
            })
        });
        Ok(())
    }

    async fn watch(&mut self, child: SessionId) -> Result<(), Error> {
        let (remote, _) = self.open().await?;
        let page: MessagePage = remote.get(&format!("/sessions/{child}/messages?roundLimit=1")).await?;
        self.report(&format!("Watching {}. Esc stops watching.", self.tree.name(child)));
        for entry in page.messages.iter().filter_map(|message| transcript::entry(&self.tree, child, message)) {
            self.console.log(entry);
        }
        self.tree.watched = Some(child);
        Ok(())
    }

    fn list_agents(&mut self) {
        let line = |(id, task): (SessionId, &Execution)| {
            let status = match task.status {
                Status::Running => "running",
                Status::Completed => "completed",
                Status::Failed => "failed",
                Status::Cancelled => "stopped",
            };
            let (name, about) = (self.tree.name(id), text::clip(&text::one_line(&task.task_description), TASK_COLUMNS));
            let place = if task.branch.is_some() { ", in a worktree" } else { "" };
            format!("{name:<15} {status:<9}  {about} (#{id}, task {}{place})", task.id)
        };
        let tasks = self.tree.children.iter().filter_map(|(id, child)| Some((*id, child.latest()?)));
        let lines = Vec::from_iter(tasks.map(line)).join("\n");
        self.report(if lines.is_empty() {
            "There are no subagents yet. Ask for some in your message."
        } else {
            &lines
        });
    }

    async fn diff(&mut self, task: Option<Execution>) -> Result<(), Error> {
        let (remote, id) = self.open().await?;
        let query = task.map(|task| format!("?taskId={}", task.id)).unwrap_or_default();
        self.request(async move {
            let ChangesPage { files, total, not_recorded, incomplete, .. } =
                remote.get(&format!("/sessions/{id}/changes{query}")).await?;
            let summary = match total - files.len().min(total) {
                0 => format!("{} changed.", text::count(total, "file")),
                more => format!("{} changed. /open shows the other {more}.", text::count(total, "file")),
            };
            let entries = files.into_iter().map(|file| {
                let change = &file.change;
                let size = if file.binary {
                    "binary".into()
                } else {
                    format!("+{} −{}", change.lines_added, change.lines_deleted)
                };
                let entry = LogEntry::new(EntryKind::Step, &change.path, &size);
                entry.with_patch(&change.patch_content, DIFF_LINES_PER_FILE)
            });
            let unlisted =
                (not_recorded > 0).then(|| format!("Changes from an earlier release are left out: {not_recorded}."));
            let gaps = unlisted
                .into_iter()
                .chain(incomplete)
                .map(|gap| LogEntry::new(EntryKind::Warning, "The list is incomplete", &gap));
            Ok(entries.chain([report(&summary)]).chain(gaps).collect())
        });
        Ok(())
    }

    async fn take_back(&mut self, task: Option<Execution>, direction: Direction) -> Result<(), Error> {
        let (remote, id) = self.open().await?;
        self.request(async move {
            Ok(vec![taken_back(match task {
                Some(task) => steering::take_back_task(&remote, &task, direction).await?,
                None => steering::take_back_latest(&remote, id, direction).await?,
            })])
        });
        Ok(())
    }

    async fn model(&mut self, name: &str) -> Result<(), Error> {
        let session = self.patch((!name.is_empty()).then(|| json!({"modelName": name}))).await?;
        let path = format!("/models/active?sessionId={}", session.id);
        let models: Vec<ModelInfo> = self.server.remote().await?.get(&path).await?;
        let line = |model: &ModelInfo| {
            let mark = if model.name == session.model_name { "▸" } else { " " };
            format!("{mark} {}{}", model.name, if model.scripted { " (a script, not a model)" } else { "" })
        };
        let list = Vec::from_iter(models.iter().map(line)).join("\n");
        self.report(&format!("{list}\n/model NAME changes to one, and `midcourse setup` adds one."));
        Ok(())
    }

    async fn permission(&mut self, name: &str) -> Result<(), Error> {
        const LEVELS: &str = "read-only asks before each write and command. read-write writes in this folder and runs \
                              sandboxed commands. full never asks, and has no sandbox.";
        let unknown = |_| Error::Invalid(format!("There is no level {name}. {LEVELS}"));
        let level = (!name.is_empty()).then(|| Permission::from_str(&name.replace('_', "-"), true).map_err(unknown));
        let patch = level.transpose()?.map(|level| json!({"permissionLevel": PermissionLevel::from(level)}));
        let session = self.patch(patch).await?;
        self.report(&format!("The level is {}.\n{LEVELS}", text::level(session.permission_level)));
        Ok(())
    }

    /// The session as it is afterwards.
    async fn patch(&mut self, patch: Option<Value>) -> Result<Session, Error> {
        let (remote, id) = self.open().await?;
        match patch {
            Some(patch) => remote.send(Method::PATCH, &format!("/sessions/{id}"), &patch, None).await,
            None => remote.get(&format!("/sessions/{id}")).await,
        }
    }

    async fn cost(&mut self) -> Result<(), Error> {
        let line = |who: &str, usage: Usage| {
            let [input, cached, output] =
                [usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens].map(text::tokens);
            let cost = usage.cost.map_or("no prices are configured".into(), |cost| format!("cost {cost:.4}"));
            format!("{who:<15} {input} tokens in ({cached} cached), {output} out, {cost}")
        };
        let session = self.patch(None).await?;
        let all = session.tree_usage.unwrap_or(session.usage);
        self.report(&format!("{}\n{}", line("The parent", session.usage), line("With subagents", all)));
        Ok(())
    }

    async fn sessions(&mut self, id: &str) -> Result<(), Error> {
        if !id.is_empty() {
            let id =
                id.parse().map_err(|_| Error::Invalid("A session's id is a number. /sessions lists them.".into()))?;
            return self.resume(SessionId(id), None).await;
        }
        let sessions = self.server.remote().await?.sessions(self.wanted.workspace.as_deref()).await?;
        let mut lines = Vec::from_iter(sessions.iter().take(LISTED_SESSIONS).map(text::session_line));
        lines.push(match sessions.len() {
            0 => "There are no sessions in this folder yet.".into(),
            1..=LISTED_SESSIONS => "/sessions ID changes to one.".into(),
            all => format!("/sessions ID changes to one. `midcourse sessions` lists all {all}."),
        });
        self.report(&lines.join("\n"));
        Ok(())
    }

    fn help(&mut self) {
        let line = |command: &SlashCommand| {
            format!("{:<20} {}", format!("/{} {}", command.name, command.arguments), command.about)
        };
        let commands = Vec::from_iter(ALL.iter().map(line)).join("\n");
        self.report(&format!(
            "{commands}\n\nN is the number beside a subagent, or the #ID by which the model knows it. {KEYS}"
        ));
    }

    fn report(&mut self, text: &str) {
        self.console.log(report(text));
    }
}

fn report(text: &str) -> LogEntry {
    LogEntry::new(EntryKind::Report, "", text)
}

fn taken_back(Report { text, is_complete }: Report) -> LogEntry {
    LogEntry::new(if is_complete { EntryKind::Report } else { EntryKind::Failure }, "", &text)
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}
