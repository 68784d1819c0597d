//! The command line's subcommands.

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::settings::{Flags, Location};
use crate::steering::Direction;
use crate::{accounts, chat, copy, doctor, import, local, mcp, prune, run, serve, server, server_commands, setup};

/// Runs agents whose subagents can be watched live and corrected in mid-run.
///
/// With no command, it holds a conversation in the current folder. The first time, run `midcourse setup`.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
#[command(mut_arg("config", |flag| flag.global(false)), mut_arg("data_dir", |flag| flag.global(false)))]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    chat: chat::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Choose a provider and a model, try it, and save the choice
    Setup(setup::Args),
    /// Hold a conversation in the current folder. It goes on in the background when you leave
    Chat(chat::Args),
    /// List this folder's sessions
    Sessions(server_commands::SessionsArgs),
    /// Open the desktop in the browser, signed in, and print the link
    Open(server_commands::OpenArgs),
    /// Merge a subagent's worktree into this folder: that of a task, or the latest
    Apply(server_commands::TaskArgs),
    /// Take back the changes of a task, or of this folder's latest turn
    Undo(server_commands::TaskArgs),
    /// Bring back what was taken back
    Redo(server_commands::TaskArgs),
    /// Say whether the server is running, and start nothing
    Status(server_commands::StatusArgs),
    /// Stop the server. Its runs resume at its next start
    Stop(Location),
    /// Remove old `run` stores and applied worktrees, after listing them
    Prune(prune::Args),
    /// Run one task in the current folder, with no server
    Run(run::Args),
    /// Serve the API and the desktop
    Serve(serve::Args),
    /// Run the tools of a server's LOCAL sessions on this machine
    Local(local::Args),
    /// Offer the subagent tools to an MCP client, such as Claude Code or Codex, on standard input and output
    Mcp(mcp::Args),
    /// Check the configuration, each model, each MCP server, the sandbox and the address to listen on
    Doctor(Flags),
    /// Add and list users, also while a server runs
    User(accounts::UserArgs),
    /// List, add and revoke tokens, also while a server runs
    Token(accounts::TokenArgs),
    /// Copy the SQLite store into the empty PostgreSQL database that MIDCOURSE_DATABASE_URL names
    Copy(Location),
    /// Import history from another system
    Import(import::Args),
    /// Print the API's OpenAPI description
    Openapi,
    /// Print a shell's completions for this command
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        match self.command.unwrap_or(Command::Chat(chat::Args { message: None, options: self.chat })) {
            Command::Setup(args) => setup::setup(args).await?,
            Command::Chat(args) => return chat::chat(args).await,
            Command::Sessions(args) => server_commands::sessions(args).await?,
            Command::Open(args) => server_commands::open(args).await?,
            Command::Apply(args) => server_commands::apply(args).await?,
            Command::Undo(args) => return server_commands::take_back(args, Direction::Undo).await,
            Command::Redo(args) => return server_commands::take_back(args, Direction::Redo).await,
            Command::Status(args) => server_commands::status(args)?,
            Command::Stop(location) => server_commands::stop(location).await?,
            Command::Prune(args) => prune::prune(args).await?,
            Command::Run(args) => return run::run(args).await,
            Command::Local(args) => local::serve(args).await?,
            Command::Serve(args) => serve::serve(args).await?,
            Command::Mcp(args) => mcp::serve(args).await?,
            Command::Doctor(flags) => return doctor::examine(flags).await,
            Command::User(args) => accounts::user(args).await?,
            Command::Token(args) => accounts::token(args).await?,
            Command::Copy(location) => copy::copy(location).await?,
            Command::Import(args) => import::import(args).await?,
            Command::Openapi => writeln!(std::io::stdout(), "{:#}", server::openapi::document())?,
            Command::Completions { shell } => {
                // The generator panics if it cannot write, as to a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "midcourse", &mut script);
                std::io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
