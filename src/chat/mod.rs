//! `midcourse` and `midcourse chat`: a conversation in the current folder, as a client of the user's own server.

mod commands;
mod conversation;
mod following;
mod transcript;

use std::io::{Write, stderr};
use std::process::ExitCode;
use std::rc::Rc;

use actors::wire::{NewSession, SessionId};
use anyhow::{Context, Result, ensure};
use dialoguer::Select;

use crate::background::OwnServer;
use crate::settings::{Flags, Permission, Settings};
use crate::terminal::{self, ChatInput, Completer, Console, History};
use crate::{current_folder, mcp, text};
use conversation::Conversation;

#[derive(clap::Args)]
pub struct Args {
    /// The first message
    pub message: Option<String>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// Go on with this folder's latest conversation
    #[arg(long = "continue", short)]
    continue_latest: bool,
    /// Go on with the session that has this id, or choose one of this folder's
    #[arg(long, short, value_name = "ID", conflicts_with = "continue_latest")]
    resume: Option<Option<i64>>,
    /// What the agents may do without asking [default: read-write]
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    permission: Option<Permission>,
    #[command(flatten)]
    flags: Flags,
}

pub async fn chat(Args { message, options }: Args) -> Result<ExitCode> {
    ensure!(message.as_ref().is_none_or(|message| !message.trim().is_empty()), "The message is empty. Say what to do");
    let settings = Settings::load(&options.flags)?;
    let workspace = current_folder::path()?;
    let server = Rc::new(OwnServer::new(&settings, &options.flags));
    let resumed = session_to_resume(&options, &server, &workspace).await?;
    if resumed.is_none() {
        current_folder::check_outside_data(&workspace, &settings.data_dir)?;
    }

    let completer = Completer::new(commands::ALL, workspace.clone().into());
    let input = ChatInput::new(History::open(&settings.data_dir), completer);
    let console = Console::open(settings.limits().max_message_bytes, Some(input))?;
    let permission_level = options.permission.map(Into::into);
    let wanted = NewSession { workspace: Some(workspace), permission_level, ..NewSession::default() };
    let mut conversation = Conversation::new(server, console, wanted);
    let code = conversation.run(resumed, message).await;
    if let Some(way_back) = conversation.close() {
        _ = writeln!(stderr(), "{way_back}");
    }
    code
}

async fn session_to_resume(options: &Options, server: &OwnServer, workspace: &str) -> Result<Option<SessionId>> {
    match options.resume {
        Some(Some(id)) => return Ok(Some(SessionId(id))),
        None if !options.continue_latest => return Ok(None),
        _ => {}
    }
    let mut sessions = server.remote().await?.sessions(Some(workspace)).await?;
    // A message there would take the outcomes that its MCP client waits for.
    sessions.retain(|session| !session.title.is_empty() && !session.title.starts_with(&mcp::title("")));
    let mut chosen = 0;
    if options.resume.is_some() && sessions.len() > 1 && terminal::is_available() {
        let lines = Vec::from_iter(sessions.iter().map(text::session_line));
        let menu = Select::new().with_prompt("Resume").items(&lines).default(0).max_length(12).report(false);
        chosen = menu.interact_opt()?.context("No session was chosen")?;
    }
    let session =
        sessions.get(chosen).context("There is no conversation in this folder yet. `midcourse` starts one")?;
    Ok(Some(session.id))
}
