//! `midcourse user` and `midcourse token`, which work on the store itself.

use std::io::{Write, stdout};

use actors::Accounts;
use actors::wire::{TokenId, User};
use anyhow::{Context, Result};
use clap::{Args, Subcommand};

use crate::settings::{Flags, Location, Settings};

#[derive(Args)]
pub struct UserArgs {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    command: UserCommand,
}

#[derive(Subcommand)]
enum UserCommand {
    /// Add a user and print their token
    Add {
        name: String,
        /// Allow server folders as workspaces, and unsandboxed commands on the server
        #[arg(long)]
        admin: bool,
    },
    /// List the users: id, name and role
    List,
}

#[derive(Args)]
pub struct TokenArgs {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    command: TokenCommand,
}

#[derive(Subcommand)]
enum TokenCommand {
    /// List tokens: id, user, creation time and label
    List {
        /// Only this user's
        user: Option<String>,
    },
    /// Give a user another token and print it
    Add {
        #[arg(default_value = "admin")]
        user: String,
        /// What the token is for
        #[arg(long)]
        label: Option<String>,
    },
    /// Revoke a token and close its connections
    Revoke {
        /// The id that `token list` shows
        id: i64,
    },
}

pub async fn user(args: UserArgs) -> Result<()> {
    let accounts = open(args.location).await?;
    match args.command {
        UserCommand::Add { name, admin } => writeln!(stdout(), "{}", accounts.add_user(&name, admin).await?.token)?,
        UserCommand::List => {
            for User { id, name, is_admin } in accounts.users().await? {
                writeln!(stdout(), "{id}\t{name}\t{}", if is_admin { "admin" } else { "user" })?;
            }
        }
    }
    Ok(())
}

pub async fn token(args: TokenArgs) -> Result<()> {
    let accounts = open(args.location).await?;
    match args.command {
        TokenCommand::List { user } => {
            let users = match user {
                Some(name) => vec![named(&accounts, &name).await?],
                None => accounts.users().await?,
            };
            for user in users {
                for token in accounts.tokens(user.id).await? {
                    let created = token.created_at.format("%FT%TZ");
                    writeln!(stdout(), "{}\t{}\t{created}\t{}", token.id, user.name, token.label)?;
                }
            }
        }
        TokenCommand::Add { user, label } => {
            let user = named(&accounts, &user).await?;
            writeln!(stdout(), "{}", accounts.add_token(user.id, label.as_deref()).await?.token)?;
        }
        TokenCommand::Revoke { id } => {
            let token = accounts.revoke_token(TokenId(id), None).await?;
            eprintln!("Revoked token {id} ({}).", token.label);
        }
    }
    Ok(())
}

async fn open(location: Location) -> Result<Accounts> {
    let settings = Settings::load(&Flags { location, ..Flags::default() })?;
    let accounts = Accounts::open(&settings.data_dir, settings.database_url.as_deref()).await?;
    accounts.ensure_admin().await?;
    Ok(accounts)
}

async fn named(accounts: &Accounts, name: &str) -> Result<User> {
    let user = accounts.users().await?.into_iter().find(|user| user.name == name);
    user.with_context(|| format!("There is no user named {name:?}. `midcourse user list` shows them all."))
}
