//! `midcourse doctor`: checks the settings and tries what they name, one line for each.

use std::io::{Write, stdout};
use std::pin::pin;
use std::process::ExitCode;

use actors::{Finding, Verdict};
use anyhow::Result;
use futures::StreamExt;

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

    let (mut findings, mut code) = (pin!(config.check()), ExitCode::SUCCESS);
    while let Some(finding) = findings.next().await {
        print(&finding)?;
        if finding.verdict == Verdict::Failure {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

fn print(Finding { verdict, subject, detail }: &Finding) -> std::io::Result<()> {
    let verdict = match verdict {
        Verdict::Fine => "ok",
        Verdict::Warning => "warning",
        Verdict::Failure => "FAILED",
    };
    writeln!(stdout(), "{verdict:<8} {}: {}", text::one_line(subject), text::one_line(detail))
}
