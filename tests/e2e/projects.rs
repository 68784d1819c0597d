//! Ordinary work in small projects, by two children at once. With namespaces it needs no approval and no setting.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::rig::{Rig, Turn, has_namespaces};

/// A child, and its open request to the model.
struct Coder<'a> {
    rig: &'a Rig,
    id: i64,
    tag: &'static str,
    turn: Option<Turn>,
    /// Both children have the same one, unless they share the host's network.
    port: u16,
}

impl Coder<'_> {
    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut watcher = self.rig.watch(self.id).await;
        let asks = arguments["network"] == true || arguments["unsandboxed"] == true;
        self.turn.take().unwrap().call(tool, arguments).await;
        if asks {
            let request = watcher.expect("approval_request", self.id, json!({})).await;
            let decision = json!({"requestId": request["requestId"], "approved": true});
            self.rig.post(&format!("/sessions/{}/approvals", self.id), decision).await;
        }
        self.turn.insert(self.rig.model.next(self.tag).await).result()
    }

    /// `way_out` is the argument that the command needs where there are no namespaces.
    fn shell(&self, command: &str, way_out: &str) -> Value {
        json!({"command": format!("export PORT={} TAG={}; {command}", self.port, self.tag), way_out: !has_namespaces()})
    }

    async fn expect(&mut self, command: &str, way_out: &str, output: &str) {
        let result = self.call("shell", self.shell(command, way_out)).await;
        assert!(result["exit_code"] == 0 && result["output"].as_str().unwrap().contains(output), "{command}: {result}");
    }
}

/// `packages` is a folder of installed dependencies, and its name in the project.
async fn two_children(files: &[(&str, &str)], packages: Option<(&str, &str)>, work: impl AsyncFn(&mut Coder)) {
    let rig = Rig::serving().await;
    let project = rig.folder().join("project");
    for (name, text) in files {
        fs::create_dir_all(project.join(name).parent().unwrap()).unwrap();
        fs::write(project.join(name), text).unwrap();
    }
    if let Some((installed, name)) = packages {
        assert!(Command::new("cp").args(["-a", installed]).arg(project.join(name)).status().unwrap().success());
        fs::write(project.join(".gitignore"), name).unwrap();
    }
    let parent = rig.session_with(json!({"workspace": project})).await;
    let free_port = || std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let child = async |tag| {
        let child = rig.spawn(parent, "coder", tag).await;
        let port = if has_namespaces() { 3000 } else { free_port() };
        work(&mut Coder { rig: &rig, id: child.id, tag, turn: Some(child.turn), port }).await;
    };
    tokio::join!(child("one"), child("two"));
}

const VITEST: &str = r#"
import { expect, test } from 'vitest'
test('it is served', async () => expect(await (await fetch(`http://127.0.0.1:${process.env.PORT}/main.js`)).text()).toContain('6 * 7'))
"#;

const SCREENSHOT: &str = r#"
import { chromium } from 'playwright-core'
const browser = await chromium.launch({ executablePath: process.argv[2] })
const page = await browser.newPage()
await page.goto(`http://127.0.0.1:${process.env.PORT}`)
await page.screenshot({ path: `${process.env.TAG}.png` })
console.log(await page.textContent('body'))
await browser.close()
"#;

#[tokio::test]
#[ignore = "needs .ci/projects"]
async fn a_vite_app_is_served_tested_and_seen_in_a_browser() {
    let files = [
        ("package.json", r#"{"type": "module", "scripts": {"dev": "vite", "test": "vitest run"}}"#),
        ("index.html", r#"<!doctype html><script type="module" src="/main.js"></script>"#),
        ("main.js", "document.body.textContent = `The answer is ${6 * 7}`"),
        ("main.test.js", VITEST),
        ("screenshot.js", SCREENSHOT),
    ];
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("desktop/node_modules/.");
    two_children(&files, Some((installed.to_str().unwrap(), "node_modules")), async |coder| {
        // Without namespaces Vite sees the other child's server for the same folder, and by default will not be a second.
        let mut serve =
            coder.shell("npm run dev -- --host 127.0.0.1 --port $PORT --strictPort --bypass-lock", "network");
        serve["background"] = true.into();
        let id = coder.call("shell", serve).await["process_id"].take();
        let started = coder.call("check_process", json!({"process_id": id, "until": "Local:"})).await;
        assert_eq!(started["found"], true, "{started}");
        coder.expect("npm test", "network", "1 passed").await;
        coder
            .expect("node screenshot.js $(which chromium) && test -s $TAG.png", "unsandboxed", "The answer is 42")
            .await;
    })
    .await;
}

const PYTEST: &str = r#"
import http.server, multiprocessing, os, tempfile, threading, urllib.request

def test_port():
    server = http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/test_service.py").status == 200

def test_pool_and_tmp():
    with multiprocessing.get_context("forkserver").Pool(2) as pool, tempfile.TemporaryFile(dir="/tmp"):
        assert pool.map(abs, [-1, -2]) == [1, 2]
"#;

#[tokio::test]
#[ignore = "needs .ci/projects"]
async fn pytest_uses_a_port_a_process_pool_and_tmp() {
    let installed = std::env::var("PYTEST_PACKAGES").unwrap();
    two_children(&[("test_service.py", PYTEST)], Some((&installed, "packages")), async |coder| {
        let pytest = "PYTHONPATH=packages python3 -m pytest -q test_service.py -k";
        coder.expect(&format!("{pytest} test_port"), "network", "1 passed").await;
        coder.expect(&format!("{pytest} test_pool"), "unsandboxed", "1 passed").await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs .ci/projects"]
async fn a_cargo_workspace_is_tested() {
    let listens = r#"#[test] fn listens() { std::net::TcpListener::bind(format!("127.0.0.1:{}", std::env::var("PORT").unwrap())).unwrap(); }"#;
    let files = [
        ("Cargo.toml", "[workspace]\nmembers = ['service']\nresolver = '3'"),
        ("service/Cargo.toml", "[package]\nname = 'service'\nedition = '2024'"),
        ("service/src/lib.rs", listens),
    ];
    two_children(&files, None, async |coder| coder.expect("cargo test --lib", "network", "1 passed").await).await;
}

const GO_TEST: &str = r#"package service
import ("net"; "os"; "testing")
func TestListens(t *testing.T) { if _, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("PORT")); err != nil { t.Fatal(err) } }
"#;

#[tokio::test]
#[ignore = "needs .ci/projects"]
async fn a_go_module_is_tested() {
    let files = [("go.mod", "module service\n"), ("service_test.go", GO_TEST)];
    two_children(&files, None, async |coder| coder.expect("go test ./...", "network", "ok").await).await;
}
