//! Metrics, spans and JSON logs.

use std::net::TcpListener;

use actix_web::{App, HttpResponse, HttpServer, web};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::rig::{Rig, Turn, within};

/// Plays a parent whose child completes.
async fn one_tree(rig: &Rig) -> Turn {
    let session = rig.session().await;
    let spawn = json!({"agent_type": "researcher", "task": "[[child]] look"});
    rig.begin(session, "parent").await.call("spawn_subagent", spawn).await;
    rig.model.next("parent").await.call("wait_subagents", json!({})).await;
    rig.model.next("child").await.finish("found").await;
    rig.model.next("parent").await
}

#[tokio::test]
async fn metrics_count_what_has_happened_and_logs_can_be_json() {
    let rig = Rig::serving_with(&[("log_format", "json"), ("model", r#"本地 "7B""#)]).await;
    let _open = one_tree(&rig).await;
    let url = format!("http://{}/metrics", rig.address);
    let response = actors::http_client(&url).no_proxy().build().unwrap().get(url).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "text/plain; version=0.0.4; charset=utf-8");
    let text = response.text().await.unwrap();
    for line in [
        "midcourse_runs_active 1",
        r#"midcourse_executions_total{status="COMPLETED",end_reason=""} 1"#,
        r#"midcourse_tool_calls_total{tool="spawn_subagent",status="success"} 1"#,
        r#"midcourse_model_call_seconds_count{model="本地 \"7B\"",outcome="success"} 3"#,
    ] {
        assert!(text.lines().any(|each| each == line), "no {line} in\n{text}");
    }
    let log = rig.log();
    assert!(serde_json::from_str::<Value>(log.lines().next().unwrap()).unwrap()["level"].is_string());
}

#[actix_web::test]
async fn a_childs_spans_lie_under_its_parents() {
    let (exports, mut received) = mpsc::unbounded_channel();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let collector = HttpServer::new(move || {
        let exports = exports.clone();
        let take = move |body: web::Json<Value>| {
            std::future::ready(
                exports.send(body.0).map_or(HttpResponse::Gone().finish(), |()| HttpResponse::Ok().json(json!({}))),
            )
        };
        App::new().route("/v1/traces", web::post().to(take))
    });
    actix_web::rt::spawn(collector.workers(1).disable_signals().listen(listener).unwrap().run());

    let mut rig = Rig::new().await;
    rig.set_variable("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).set_variable("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    rig.set_variable("OTEL_BSP_SCHEDULE_DELAY", "10").serve().await;
    let _open = one_tree(&rig).await;
    rig.signal(Signal::TERM).await;

    let mut spans: Vec<Value> = Vec::new();
    while !spans.iter().any(|span| span["name"] == "invoke_agent main") {
        let export = within("an export", received.recv()).await.unwrap();
        spans.extend(export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    }
    let names_under = |parent: &str| {
        let id = &spans.iter().find(|span| span["name"] == parent).unwrap()["spanId"];
        let under = spans.iter().filter(|span| span["parentSpanId"] == *id).map(|span| span["name"].as_str().unwrap());
        under.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    let of_parent =
        ["chat fake", "execute_tool spawn_subagent", "execute_tool wait_subagents", "invoke_agent researcher"];
    assert_eq!(names_under("invoke_agent main"), of_parent);
    assert_eq!(names_under("invoke_agent researcher"), ["chat fake"]);
}

#[tokio::test]
async fn a_collector_that_takes_only_grpc_gets_a_warning_and_stops_nothing() {
    let mut rig = Rig::new().await;
    let endpoint = rig.model.url.clone();
    rig.set_variable("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).set_variable("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    rig.serve().await;
    assert!(rig.log().contains("No spans are sent"), "{}", rig.log());
}
