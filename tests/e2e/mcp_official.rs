//! Midcourse against the MCP project's own server and client. `.ci/mcp` installs them and sets the variables.

use serde_json::json;

use crate::mcp_client::{mcp_tools, serving};
use crate::rig::{Rig, TOKEN, within};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set. Run this test through .ci/mcp"))
}

#[tokio::test]
#[ignore = "needs .ci/mcp"]
async fn a_session_calls_the_reference_server_over_stdio_and_http() {
    let program = format!("{}/node_modules/.bin/mcp-server-everything", variable("MCP_PACKAGES"));
    for server in [format!("command = '{program}'"), format!("url = '{}'", variable("MCP_EVERYTHING_URL"))] {
        let rig = serving(&format!("[mcp]\nallow = ['mcp__all']\n[mcp.servers.all]\n{server}")).await;
        let session = rig.session().await;
        let mut turn = rig.begin(session, "parent").await;
        assert!(mcp_tools(&turn).len() >= 10, "{}", rig.messages(session).await);
        for (tool, arguments, expected) in [
            ("echo", json!({"message": "你好"}), "Echo: 你好"),
            ("get-sum", json!({"a": 2, "b": 3}), "is 5"),
            ("get-sum", json!({"a": "two"}), "validation"),
            ("get-tiny-image", json!({}), "[An image, shown at 20×20 pixels.]"),
            ("get-resource-links", json!({"count": 1}), "[A link to"),
            ("trigger-long-running-operation", json!({"duration": 0.1, "steps": 2}), "completed"),
        ] {
            turn.call(&format!("mcp__all__{tool}"), arguments).await;
            turn = rig.model.next("parent").await;
            assert!(turn.result().to_string().contains(expected), "{server}: {}", turn.result());
        }
    }
}

#[tokio::test]
#[ignore = "needs .ci/mcp"]
async fn the_official_client_spawns_corrects_and_waits_through_both_transports() {
    for (transport, protocol) in ["stdio", "http"].into_iter().flat_map(|each| [(each, "legacy"), (each, "auto")]) {
        let rig = if transport == "http" { Rig::serving().await } else { Rig::new().await };
        let (midcourse, project) = (rig.command(&[]), rig.folder().join("project"));
        std::fs::create_dir(&project).unwrap();
        let target = match transport {
            "http" => format!("http://{}/mcp", rig.address),
            _ => env!("CARGO_BIN_EXE_midcourse").into(),
        };
        let mut client = tokio::process::Command::new("node");
        client.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/mcp_official.cjs")).args([&target, protocol, TOKEN]);
        client.envs(midcourse.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
        client.env("NODE_PATH", variable("MCP_PACKAGES") + "/node_modules").current_dir(project).kill_on_drop(true);
        let model = async {
            let mut first = rig.model.next("child").await;
            first.say("Wrong way").await;
            first.hung_up().await;
            let second = rig.model.next("child").await;
            assert!(second.text().contains("Turn around"));
            second.finish("Right way").await;
            std::future::pending().await
        };
        let output = tokio::select! {
            output = within("the client's end", client.output()) => output.unwrap(),
            never = model => never,
        };
        assert!(output.status.success(), "{transport} {protocol}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
