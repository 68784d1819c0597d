//! Tries what a configuration names, without opening its data: the sandbox, each model, MCP server and service.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr};
use futures::stream::{self, FuturesOrdered};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use llm::{Api, Entry, FailureKind, Model, Request};
use protocol::Error;
use store::try_postgres;
use workspace::mcp::Catalog;
use workspace::{SandboxKind, ToolRunner};

use crate::agents::ProjectLoader;
use crate::cluster::try_nats;
use crate::config::Config;
use crate::llm_actor::{Complete, Llm};

const HOW_TO_ALLOW_NAMESPACES: &str = " To allow them on Ubuntu, give this program an AppArmor profile with `userns,` \
    or set the sysctl kernel.apparmor_restrict_unprivileged_userns=0. In Docker, use --security-opt with each of \
    seccomp=unconfined, apparmor=unconfined and systempaths=unconfined. Elsewhere, see user.max_user_namespaces and \
    kernel.unprivileged_userns_clone. docs/security.md has the steps.";
const MODEL_ANSWERS_WITHIN: Duration = Duration::from_secs(60);

/// The result of one check. It never holds a key.
#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    pub subject: String,
    pub detail: String,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    /// It works, but perhaps not as its user expects.
    Warning,
    Failure,
}

impl Finding {
    pub fn new(verdict: Verdict, subject: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { verdict, subject: subject.into(), detail: detail.into() }
    }
}

impl Config {
    /// The checks run side by side, and report in a fixed order. Must be called inside an actix system.
    pub fn check(&self) -> impl Stream<Item = Finding> {
        let llm = Llm::start_default();
        let models = self.models.list().into_iter().filter(|model| model.is_default || !model.scripted);
        let models = models.filter_map(|model| self.models.find(&model.name).cloned());
        let mut checks: FuturesOrdered<_> =
            models.map(|model| check_model(llm.clone(), model).map(|finding| vec![finding]).boxed_local()).collect();
        checks.push_back(self.check_tools().boxed_local());
        if let Some(url) = &self.database_url {
            checks.push_back(check_service("PostgreSQL", try_postgres(url)).boxed_local());
        }
        if let Some(url) = &self.nats_url {
            checks.push_back(check_service("NATS", try_nats(url, self.limits.lease_secs)).boxed_local());
        }
        checks.flat_map(stream::iter)
    }

    /// The agent files and instructions that a session in this workspace would skip or cut, each with the cause.
    pub fn agent_warnings(&self, workspace: Option<&Path>) -> Vec<String> {
        ProjectLoader::new(self, false).warnings(workspace)
    }

    async fn check_tools(&self) -> Vec<Finding> {
        let runner = match ToolRunner::open(self.command_settings(), None).await {
            Ok(runner) => runner,
            Err(error) => return vec![Finding::new(Verdict::Failure, "Tools", error.to_string())],
        };
        let servers = Catalog::new(self.mcp.clone(), runner.clone(), Arc::new(self.limits.clone()), llm::http_client)
            .offers()
            .await
            .into_iter()
            .map(|offer| {
                let count = format!("{} tool{}", offer.tools.len(), if offer.tools.len() == 1 { "" } else { "s" });
                let (verdict, detail) = match offer.fault {
                    None => (Verdict::Fine, count),
                    Some(fault) if offer.tools.is_empty() => (Verdict::Failure, fault.to_string()),
                    Some(fault) => (Verdict::Warning, format!("only {count}, since {fault}")),
                };
                Finding::new(verdict, format!("MCP server {}", offer.server), detail)
            });
        let (verdict, detail) = match runner.sandbox_kind() {
            SandboxKind::Namespaces => (Verdict::Fine, "enforced, with namespaces".into()),
            SandboxKind::Landlock { why } => {
                let way_out = if self.sandbox_namespaces { HOW_TO_ALLOW_NAMESPACES } else { "" };
                let lacks = "Commands get no localhost, /tmp or process table of their own";
                (Verdict::Warning, format!("enforced, but with no namespaces, since {why}. {lacks}.{way_out}"))
            }
            SandboxKind::Missing { why } => (Verdict::Warning, format!("not enforced, so every command asks: {why}")),
        };
        let sandbox = Finding::new(verdict, "Sandbox", detail);
        servers.chain([sandbox]).collect()
    }
}

async fn check_service(name: &str, version: impl Future<Output = Result<String, Error>>) -> Vec<Finding> {
    vec![match version.await {
        Ok(version) => Finding::new(Verdict::Fine, name, format!("connected to version {version}")),
        Err(error) => Finding::new(Verdict::Failure, name, error.to_string()),
    }]
}

async fn check_model(llm: Addr<Llm>, model: Arc<Model>) -> Finding {
    let subject = format!("Model {}", model.name);
    if model.api == Api::Demo {
        return Finding::new(Verdict::Warning, subject, "a script, not a model. Set MIDCOURSE_MODEL to use a real one");
    }
    let history = vec![Arc::new(Entry::User("Reply with the one word OK.".into()))];
    let request = Arc::new(Request { system: "Be brief.".into(), history, ..Request::default() });
    let call = async {
        loop {
            let chunks = llm.send(Complete(model.clone(), request.clone())).await.map_err(|error| error.to_string())?;
            match chunks.try_for_each(async |_| Ok(())).await {
                Err(failure) if failure.kind == FailureKind::Adjusted => {}
                ended => return ended.map_err(|failure| failure.to_string()),
            }
        }
    };
    let started = Instant::now();
    let (verdict, detail) = match tokio::time::timeout(MODEL_ANSWERS_WITHIN, call).await {
        Ok(Ok(())) => (Verdict::Fine, format!("answered in {:.1} s", started.elapsed().as_secs_f64())),
        Ok(Err(cause)) => (Verdict::Failure, cause),
        Err(_) => (Verdict::Failure, format!("no whole answer within {} s", MODEL_ANSWERS_WITHIN.as_secs())),
    };
    Finding::new(verdict, subject, detail)
}
