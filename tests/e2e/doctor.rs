//! `midcourse doctor`, and the shell completions.

use crate::rig::{MODEL_KEY, Rig, TOKEN, within};

/// Whether it succeeded, and what it printed. The model answers, or refuses with this message.
async fn examine(configuration: &str, refusal: Option<&str>) -> (bool, String) {
    let mut rig = Rig::new().await;
    let file = rig.folder().join("config.toml");
    std::fs::write(&file, configuration).unwrap();
    std::fs::create_dir(rig.folder().join("agents")).unwrap();
    std::fs::write(rig.folder().join("agents/broken.md"), b"\xff").unwrap();
    let mut command = rig.set("config", file.display()).set("database_url", "").command(&["doctor"]);
    let model = async {
        let turn = rig.model.next("untagged").await;
        match refusal {
            Some(message) => turn.fail(401, message).await,
            None => turn.finish("OK").await,
        }
        std::future::pending().await
    };
    let output = tokio::select! {
        output = within("the doctor's end", command.output()) => output.unwrap(),
        never = model => never,
    };
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!printed.contains(MODEL_KEY) && !printed.contains(TOKEN), "{printed}");
    (output.status.success(), printed)
}

#[tokio::test]
async fn a_sound_configuration_gets_one_line_for_each_check() {
    let own =
        format!("[mcp.servers.own]\ncommand = '{}'\nargs = ['mcp', '--standalone']", env!("CARGO_BIN_EXE_midcourse"));
    let (succeeded, printed) = examine(&own, None).await;
    let expected = [
        "ok       Configuration: /",
        "warning  Agent files: /",
        "ok       Model fake: answered",
        "ok       MCP server own: 5 tools",
        "Sandbox: ",
        "ok       Address to listen on: 127.0.0.1:0 is free",
    ];
    assert!(succeeded && printed.lines().count() == expected.len(), "{printed}");
    assert!(printed.lines().zip(expected).all(|(line, expected)| line.contains(expected)), "{printed}");
}

#[tokio::test]
async fn a_failure_is_named_without_a_key_and_fails_the_command() {
    let leaky = "command = 'sh'\nargs = ['-c', 'echo Bad key $KEY >&2; exit 3']\nenv.KEY = '${MIDCOURSE_TOKEN}'";
    for (server, refusal, expected) in [
        ("comand = 'x'", None, "line 2: `mcp.servers.s.comand` is not a setting"),
        ("disabled = true", Some(&*format!("Wrong key {MODEL_KEY}")), "FAILED   Model fake: "),
        ("command = './absent'", None, "FAILED   MCP server s: ./absent cannot be run: No such file"),
        (leaky, None, "FAILED   MCP server s: Bad key [hidden] It exited with code 3."),
        ("url = 'http://127.0.0.1:0/${MIDCOURSE_TOKEN}'", None, "FAILED   MCP server s: "),
    ] {
        let (succeeded, printed) = examine(&format!("[mcp.servers.s]\n{server}"), refusal).await;
        assert!(!succeeded && printed.contains(expected), "{printed}");
    }
}

#[tokio::test]
async fn an_address_that_is_taken_is_a_warning_and_one_that_is_wrong_a_failure() {
    let (mut rig, taken) = (Rig::new().await, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    rig.set("model", "demo").set("model_url", "").set("model_key", "").set("database_url", "");
    let printed = rig.set("listen", taken.local_addr().unwrap()).run(&["doctor"]).await.unwrap();
    assert!(printed.contains("warning  Address to listen on"), "{printed}");
    assert!(rig.set("listen", "no port").run(&["doctor"]).await.is_err());
}

#[tokio::test]
async fn completions_know_the_subcommands_and_their_flags() {
    let rig = Rig::new().await;
    for shell in ["bash", "zsh", "fish"] {
        let script = rig.run(&["completions", shell]).await.unwrap();
        assert!(script.contains("doctor") && script.contains("local-tools"), "{shell}");
    }
}
