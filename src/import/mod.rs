//! `midcourse import mao`: copies a Mao database's history into the store, a whole tree at a time.

mod content;
mod executions;
mod ledger;
mod numbering;
mod report;
mod row;
mod schema;
mod sessions;
mod source;
mod survey;
mod transcript;
mod tree;
mod users;

use std::io::{Write, stdout};
use std::path::PathBuf;

use actors::Error;
use anyhow::{Context, Result, anyhow};
use chrono_tz::{TZ_VARIANTS, Tz};
use clap::Subcommand;
use store::ImportWriter;

use crate::settings::{Flags, Location, Settings};
use ledger::Ledger;
use numbering::Numbering;
use report::Report;
use source::Source;
use survey::Survey;

/// An interrupted import loses about this many rows of work. A tree is never split between commits.
const ROWS_PER_COMMIT: u64 = 5_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    system: System,
}

#[derive(Subcommand)]
enum System {
    /// Copy users, sessions and subagents' records from Mao's database, which is only read
    ///
    /// It can be interrupted and run again, and adds nothing twice.
    Mao {
        /// mysql://USER:PASSWORD@HOST:PORT/DATABASE. The password can also be in MYSQL_PWD
        #[arg(long, value_name = "URL")]
        from: String,
        /// The zone that Mao's times are in
        #[arg(long, value_name = "ZONE", default_value = "Asia/Shanghai", value_parser = zone_named)]
        timezone: Tz,
        /// Give a Mao user's history to the user of the same name here, instead of to a new user
        #[arg(long)]
        merge_users: bool,
        /// Report what would be imported, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

/// One run of the importer.
struct Import {
    source: Source,
    writer: ImportWriter,
    ledger: Ledger,
    numbering: Numbering,
    report: Report,
    /// Absolute and free of symbolic links, except in a dry run, where it need not exist.
    data_dir: PathBuf,
    dry_run: bool,
}

pub async fn import(args: Args) -> Result<()> {
    let System::Mao { from, timezone, merge_users, dry_run } = args.system;
    let settings = Settings::load(&Flags { location: args.location, ..Flags::default() })?;
    // The source comes first, so that a wrong one leaves the data folder as it was.
    let mut source = Source::connect(&from, timezone).await?;
    let (ledger, totals) = (Ledger::of(&mut source).await?, source.totals().await?);

    let Settings { data_dir, database_url, .. } = settings;
    let mut writer =
        ImportWriter::open(&data_dir, database_url.as_deref(), dry_run).await.map_err(|error| match error {
            Error::Conflict(_) => anyhow!(
                "A server or another import is running on {}. Stop it for the import; only --dry-run works beside it.",
                database_url
                    .map_or(format!("the data in {}", data_dir.display()), |_| "this PostgreSQL database".into())
            ),
            other => other.into(),
        })?;
    let data_dir = if dry_run { data_dir } else { data_dir.canonicalize()? };
    let ours = writer.users().await?;
    let numbering = Numbering::extend(&mut writer, &ledger, &totals).await?;

    let report = Report::new(totals.map(|total| total.rows), dry_run);
    let mut import = Import { source, writer, ledger, numbering, report, data_dir, dry_run };
    let copied = async {
        let owners = import.users(ours, merge_users).await?;
        import.trees(Survey::new(owners)).await
    };
    let copied = copied.await;
    import.report.end_progress();
    copied.context("The import stopped. Run it again to go on from where it was")?;
    Ok(write!(stdout(), "{}", import.report)?)
}

impl Import {
    async fn trees(&mut self, mut survey: Survey) -> Result<()> {
        let mut committed = 0;
        self.writer.commit().await?;
        while let Some(trees) = survey.next(&mut self.source, &mut self.report).await? {
            let earlier = self.ledger.trees(&self.writer, &trees).await?;
            for tree in &trees {
                self.tree(tree, &earlier).await?;
                if self.report.rows_imported() - committed >= ROWS_PER_COMMIT {
                    self.writer.commit().await?;
                    committed = self.report.rows_imported();
                    self.report.log_progress();
                }
            }
        }
        self.writer.commit().await?;
        survey.finish(&mut self.source, &mut self.report).await?;
        self.report.log_progress();
        Ok(())
    }
}

fn zone_named(name: &str) -> Result<Tz, &'static str> {
    let zone = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name.trim()));
    zone.copied().ok_or("it is not the name of a time zone, such as UTC or Europe/Berlin")
}
