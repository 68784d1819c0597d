//! `midcourse doctor`: checks the settings and tries what they name, one line for each.

use std::io::{ErrorKind, Write, stdout};
use std::net::TcpListener;
use std::pin::pin;
use std::process::ExitCode;

use actors::{Finding, Verdict};
use anyhow::Result;
use futures::{StreamExt, stream};

use crate::server_file::ServerFile;
use crate::settings::{Flags, Settings};
use crate::text;

pub async fn examine(flags: Flags) -> Result<ExitCode> {
    let loaded = Settings::load(&flags).and_then(|settings| {
        let mut config = settings.runtime_config(settings.data_dir.clone())?;
        (config.database_url, config.nats_url) = (settings.database_url.clone(), settings.nats_url.clone());
        Ok((settings, config))
    });
    let (settings, config) = match loaded {
        Ok(loaded) => loaded,
        Err(error) => {
            print(&Finding::new(Verdict::Failure, "Configuration", format!("{error:#}")))?;
            return Ok(ExitCode::FAILURE);
        }
    };
    let source = settings.file().map_or("no file, only flags and variables".into(), |file| file.display().to_string());
    print(&Finding::new(Verdict::Fine, "Configuration", source))?;

    for warning in config.agent_warnings(std::env::current_dir().ok().as_deref()) {
        print(&Finding::new(Verdict::Warning, "Agent files", warning))?;
    }

    let findings = config.check().chain(stream::iter([check_address(&settings)]));
    let (mut findings, mut code) = (pin!(findings), ExitCode::SUCCESS);
    while let Some(finding) = findings.next().await {
        print(&finding)?;
        if finding.verdict == Verdict::Failure {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

fn check_address(settings: &Settings) -> Finding {
    let address = &settings.listen;
    let (verdict, detail) = match (TcpListener::bind(address), ServerFile::find(&settings.data_dir)) {
        (Ok(_), None) => (Verdict::Fine, format!("{address} is free")),
        (Err(error), _) if error.kind() != ErrorKind::AddrInUse => {
            (Verdict::Failure, format!("cannot listen on {address:?} (`listen` or MIDCOURSE_LISTEN): {error}"))
        }
        (_, Some(server)) => (Verdict::Fine, format!("this data folder's server is running at {}", server.url)),
        (Err(_), None) => (
            Verdict::Warning,
            format!("{address} is in use, so `midcourse serve` needs --listen. A background server takes a free port"),
        ),
    };
    Finding::new(verdict, "Address to listen on", detail)
}

fn print(Finding { verdict, subject, detail }: &Finding) -> std::io::Result<()> {
    let verdict = match verdict {
        Verdict::Fine => "ok",
        Verdict::Warning => "warning",
        Verdict::Failure => "FAILED",
    };
    writeln!(stdout(), "{verdict:<8} {}: {}", text::one_line(subject), text::one_line(detail))
}
