//! The command line's subcommands.

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::settings::Location;
use crate::{accounts, copy, local, run, serve, server};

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
    /// Add and list users, also while a server runs
    User(accounts::UserArgs),
    /// List, add and revoke tokens, also while a server runs
    Token(accounts::TokenArgs),
    /// Copy the SQLite store into the empty PostgreSQL database that MIDCOURSE_DATABASE_URL names
    Copy(Location),
    /// Print the API's OpenAPI description
    Openapi,
}

impl Cli {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Command::Run(args) => return run::run(args).await,
            Command::Local(args) => local::serve(args).await?,
            Command::Serve(args) => serve::serve(args).await?,
            Command::User(args) => accounts::user(args).await?,
            Command::Token(args) => accounts::token(args).await?,
            Command::Copy(location) => copy::copy(location).await?,
            Command::Openapi => writeln!(std::io::stdout(), "{:#}", server::openapi::document())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
