//! The `midcourse` binary: the command line, settings and network edge around the `actors` runtime.

mod accounts;
mod background;
mod chat;
mod cli;
mod copy;
mod current_folder;
mod doctor;
mod import;
mod local;
mod mcp;
mod owner_api;
mod process;
mod prompt;
mod prune;
mod remote;
mod run;
mod serve;
mod server;
mod server_commands;
mod server_file;
mod settings;
mod setup;
mod steering;
mod telemetry;
mod terminal;
mod text;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    actors::run_if_reaper();
    let cli = cli::Cli::parse();
    let system = actix::System::new();
    let result = system.block_on(cli.execute());
    // Dropping the system would wait for its blocking threads, and one of them may be reading the terminal.
    std::mem::forget(system);
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
