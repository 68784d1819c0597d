//! `midcourse import mao`, from a real server: `.ci/mariadb cargo test --test e2e import -- --ignored`.

mod again;
mod refusals;
mod traps;

use rustix::process::Signal;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};

use crate::rig::{Api, Rig};

/// A database of its own on the test server, and an account that can only read it.
struct Mao {
    url: String,
    connection: MySqlConnection,
}

impl Mao {
    const PASSWORD: &str = "s3cret";

    async fn with(rows: &str) -> Self {
        let server = std::env::var("MIDCOURSE_TEST_MYSQL_URL").expect("this test runs under .ci/mariadb");
        let (name, password) = (format!("mao_{:x}", rand::random::<u64>()), Self::PASSWORD);
        let url = format!("{}/{name}", server.replace("root@", &format!("{name}:{password}@")));
        let mut mao = Self { url, connection: MySqlConnection::connect(&server).await.unwrap() };
        mao.sql(&format!("CREATE DATABASE {name}; USE {name}")).await;
        mao.sql(&format!("GRANT SELECT ON {name}.* TO {name}@'127.0.0.1' IDENTIFIED BY '{password}'")).await;
        mao.sql(include_str!("schema.sql")).await;
        mao.sql(rows).await;
        mao
    }

    async fn sample() -> Self {
        Self::with(include_str!("sample.sql")).await
    }

    async fn sql(&mut self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.connection).await.unwrap();
    }

    /// What the command prints.
    async fn import(&self, rig: &Rig, flags: &[&str]) -> Result<String, String> {
        rig.run(&[&["import", "mao", "--from", &self.url], flags].concat()).await
    }

    /// Stops the rig's server for the import.
    async fn import_into(&self, rig: &mut Rig, flags: &[&str]) -> String {
        rig.signal(Signal::TERM).await;
        let report = self.import(rig, flags).await.unwrap();
        rig.serve().await;
        report
    }
}

/// A serving rig whose store has a user named `builder`, and rows with the same ids as the sample's.
async fn store_with_data() -> Rig {
    let rig = Rig::serving().await;
    rig.add_user("builder").await;
    let parent = rig.session_with(json!({"title": "Ours"})).await;
    for tag in ["first", "second"] {
        rig.spawn(parent, "coder", tag).await.turn.finish("Ours").await;
    }
    rig.tool(parent, "wait_subagents", json!({})).await;
    rig
}

async fn signed_in(rig: &Rig, user: &str) -> Api {
    rig.with_token(&rig.run(&["token", "add", user]).await.unwrap())
}

async fn session_titled(api: &Api, title: &str) -> Value {
    let sessions = api.get("/sessions").await;
    let found = sessions.as_array().unwrap().iter().find(|session| session["title"] == title);
    found.unwrap_or_else(|| panic!("no {title} in {sessions}")).clone()
}

fn id(row: &Value) -> i64 {
    row["id"].as_i64().unwrap()
}

/// One column of a report's counts: users, sessions, messages, executions and file changes.
fn counts(report: &str, column: &str) -> Vec<u64> {
    let from_right = ["skipped", "earlier", "imported"].iter().position(|name| *name == column).unwrap();
    let count = |line: &str| line.split_whitespace().nth_back(from_right).unwrap().parse().unwrap();
    report.lines().skip(1).take(5).map(count).collect()
}
