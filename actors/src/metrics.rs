//! The figures that `/metrics` serves. No label holds anything that a user or a model wrote.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use entity::Usage;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use protocol::wire::Event;
use protocol::wire::grown::{AnyEvent, GrownEvent};
use serde::Serialize;
use serde_json::json;

use crate::tools;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    registry: Registry,
    pub trees: Gauge,
    pub runs: Gauge,
    pub model_calls: Gauge,
    pub commit_seconds: Histogram,
    executions: Family<Labels, Counter>,
    tool_calls: Family<Labels, Counter>,
    model_call_seconds: Family<Labels, Histogram>,
    tokens: Family<Labels, Counter>,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
}

/// Counts one thing for as long as it is kept.
pub(crate) struct GaugeGuard(Gauge);

impl GaugeGuard {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("midcourse");
        let list = &mut registry;
        let per_call: fn() -> Histogram = || Histogram::new(exponential_buckets(0.25, 2.0, 12));
        let per_commit = Histogram::new(exponential_buckets(0.000_25, 2.0, 14));
        Self {
            trees: add(list, "trees_loaded", "Trees that are in memory", Gauge::default()),
            runs: add(list, "runs_active", "Runs under way, held ones included", Gauge::default()),
            model_calls: add(list, "model_calls_in_flight", "Open requests to models", Gauge::default()),
            commit_seconds: add(list, "commit_seconds", "How long a tree waits for its writes", per_commit),
            executions: add(list, "executions", "Children's runs that have ended", Family::default()),
            tool_calls: add(list, "tool_calls", "Tool calls that have their result", Family::default()),
            model_call_seconds: add(
                list,
                "model_call_seconds",
                "Attempts at a reply",
                Family::new_with_constructor(per_call),
            ),
            tokens: add(list, "tokens", "Tokens spent", Family::default()),
            cost: add(list, "cost", "Cost, where prices are configured", Family::default()),
            registry,
        }
    }
}

impl Metrics {
    /// In the OpenMetrics text format.
    pub fn text(&self) -> String {
        let mut text = String::new();
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    /// Takes an event once it is committed.
    pub fn observe(&self, event: &AnyEvent) {
        match event {
            AnyEvent::Grown(GrownEvent::SubagentExecutionUpdated { execution: details, has_ended: true }) => {
                let execution = &details.execution;
                let labels = vec![("status", name(execution.status)), ("end_reason", name(execution.end_reason))];
                self.executions.get_or_create(&labels).inc();
            }
            AnyEvent::Released(Event::ToolCallResult { tool_name, status, .. }) => {
                let tool = if tools::is_built_in(tool_name) { tool_name } else { "other" };
                self.tool_calls.get_or_create(&vec![("tool", tool.into()), ("status", name(status))]).inc();
            }
            _ => {}
        }
    }

    /// `usage` is absent if the attempt failed.
    pub fn model_call(&self, model: &str, took: Duration, usage: Option<Usage>) {
        let model = ("model", model.to_owned());
        let outcome = ("outcome", if usage.is_some() { "success" } else { "error" }.into());
        self.model_call_seconds.get_or_create(&vec![model.clone(), outcome]).observe(took.as_secs_f64());
        let Some(Usage { prompt_tokens, completion_tokens, cached_tokens, cost_nanos, .. }) = usage else { return };
        for (kind, count) in [("prompt", prompt_tokens), ("completion", completion_tokens), ("cached", cached_tokens)] {
            self.tokens.get_or_create(&vec![model.clone(), ("kind", kind.into())]).inc_by(count.max(0).unsigned_abs());
        }
        self.cost.get_or_create(&vec![model]).inc_by(cost_nanos.max(0) as f64 / 1e9);
    }
}

fn name(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}
