//! Logs on standard error, and spans to an OpenTelemetry collector when the standard variables name one.

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde::Deserialize;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

/// Libraries whose ordinary progress is of no use to an operator. rmcp's errors can quote a URL with its key, and
/// hyper-util warns at each spare connection to a provider that has no HTTP/2.
const QUIET: &str = "actix_server=warn,async_nats=warn,hyper_util=error,rmcp=off,sea_orm_migration=warn,sqlx=warn";
/// Fits into what is left of the 5 s that a shutdown may take.
const LAST_EXPORT: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Sends the spans that are still queued when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

/// `filter` chooses what is logged. A command that draws on the terminal passes `off`.
pub fn start(filter: &str, format: LogFormat) -> Result<Telemetry> {
    let filter = if filter == "off" { filter.into() } else { format!("{QUIET},{filter}") };
    let filter = EnvFilter::builder().parse(filter)?;
    let log = match format {
        LogFormat::Text => fmt::layer().with_writer(stderr).with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => fmt::layer().with_writer(stderr).json().flatten_event(true).boxed(),
    };
    // The variables are often meant for another program, such as the MCP client that has started this one.
    let (provider, fault) = exporter().map_or_else(|fault| (None, Some(fault)), |provider| (provider, None));
    let spans = provider.as_ref().map(|provider| {
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("midcourse"));
        let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false);
        layer.with_filter(Targets::new().with_target("midcourse::genai", Level::TRACE))
    });
    tracing_subscriber::registry().with(log.with_filter(filter)).with(spans).init();
    if let Some(fault) = fault {
        tracing::warn!("No spans are sent. {fault:#}");
    }
    Ok(Telemetry(provider))
}

fn exporter() -> Result<Option<SdkTracerProvider>> {
    let variable = |name: &str| std::env::var(format!("OTEL_{name}")).unwrap_or_default().to_lowercase();
    let otlp = |name| [variable(&format!("EXPORTER_OTLP_TRACES_{name}")), variable(&format!("EXPORTER_OTLP_{name}"))];
    let wanted = otlp("ENDPOINT").iter().any(|endpoint| !endpoint.is_empty()) || variable("TRACES_EXPORTER") == "otlp";
    if !wanted || variable("SDK_DISABLED") == "true" || variable("TRACES_EXPORTER") == "none" {
        return Ok(None);
    }
    let protocol = otlp("PROTOCOL").into_iter().find(|protocol| !protocol.is_empty());
    ensure!(
        protocol.as_deref() != Some("grpc"),
        "They go over HTTP, not gRPC. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf."
    );

    #[expect(deprecated, reason = "the runtime's own connections use ring")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let exporter =
        opentelemetry_otlp::SpanExporter::builder().build().context("The OTEL_* variables cannot be used")?;
    let mut resource = Resource::builder();
    if variable("SERVICE_NAME").is_empty() && !variable("RESOURCE_ATTRIBUTES").contains("service.name") {
        resource = resource.with_service_name("midcourse");
    }
    Ok(Some(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build()))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            _ = provider.shutdown_with_timeout(LAST_EXPORT);
        }
    }
}
