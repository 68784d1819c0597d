//! The command line's subcommands.

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::settings::{Flags, Location};
use crate::{accounts, copy, doctor, import, local, mcp, run, serve, server};

/// Runs agents whose subagents can be watched live and corrected in mid-run.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one task in the current folder, with no server
    Run(run::Args),
    /// Serve the API and the desktop
    Serve(serve::Args),
    /// Run the tools of a server's LOCAL sessions on this machine
    Local(local::Args),
    /// Offer the subagent tools to an MCP client, such as Claude Code or Codex, on standard input and output
    Mcp(mcp::Args),
    /// Check the configuration, each model, each MCP server and the sandbox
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
        match self.command {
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
