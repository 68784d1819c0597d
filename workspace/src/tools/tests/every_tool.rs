//! What holds for every file tool: paths, cancelling and summaries.

use super::*;

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let mut bench = Bench::with(&[("sub/a", b"inside\n")]).await;
    let outside = bench.workspace.with_file_name("outside");
    symlink(&outside, bench.workspace.join("folder")).unwrap();
    symlink("../outside/secret", bench.workspace.join("file")).unwrap();
    symlink("../outside/new", bench.workspace.join("dangling")).unwrap();
    let absolute = outside.join("secret").display().to_string();
    for path in [
        "../outside/secret",
        "new/../../outside/x",
        &absolute,
        "folder/secret",
        "folder/..",
        "file",
        "dangling",
        "~/x",
        "~",
    ] {
        for (tool, arguments) in calls_on(path) {
            bench.expect(tool, arguments, Err("outside the workspace")).await;
        }
    }
    bench.expect("grep_search", json!({"pattern": "SECRET"}), Ok("[No matches.]")).await;
    bench.expect("glob_search", json!({"pattern": "**"}), Ok("sub/a\n")).await;
    assert_eq!((bench.get("../outside/secret"), fs::read_dir(outside).unwrap().count()), (b"SECRET\n".into(), 1));

    bench.workspace.pop();
    bench.expect("read_file", json!({"path": "outside/secret"}), Err("contains the server's data")).await;
}

#[tokio::test]
async fn every_name_of_a_file_inside_leads_to_that_file() {
    let mut bench = Bench::with(&[("sub/a", b"0")]).await;
    let absolute = bench.workspace.join("sub/a");
    symlink(&absolute, bench.workspace.join("absolute")).unwrap();
    symlink("sub", bench.workspace.join("folder")).unwrap();
    bench.call("read_file", json!({"path": "sub/a"})).await;
    for path in ["./sub//a", "sub/../sub/a", "../workspace/sub/a", absolute.to_str().unwrap(), "absolute", "folder/a"] {
        let output = bench.call("write_file", json!({"path": path, "content": path})).await;
        assert_eq!((output.changes[0].path.as_str(), bench.get("sub/a")), ("sub/a", path.into()));
        bench.expect("read_file", json!({"path": path}), Ok(path)).await;
    }
    assert!(bench.workspace.join("absolute").is_symlink());
    assert_eq!(bench.seen.keys().collect::<Vec<_>>(), ["sub/a"]);
}

#[tokio::test]
async fn no_tool_waits_on_a_fifo_or_a_loop_of_links() {
    let mut bench = Bench::with(&[("a", b"text\n")]).await;
    assert!(std::process::Command::new("mkfifo").arg(bench.workspace.join(".gitignore")).status().unwrap().success());
    symlink("loop", bench.workspace.join("loop")).unwrap();
    for (path, error) in [(".gitignore", "not a regular file"), ("loop", "too many symbolic links")] {
        for (tool, arguments) in calls_on(path).into_iter().take(3) {
            bench.expect(tool, arguments, Err(error)).await;
        }
    }
    bench.expect("grep_search", json!({"pattern": "text"}), Ok("a:1:text\n")).await;
}

#[tokio::test]
async fn a_cancelled_call_does_nothing() {
    let bench = Bench::with(&[]).await;
    let cancel = CancellationToken::new();
    cancel.cancel();
    let output = bench.runner.run(bench.job("write_file", &json!({"path": "a", "content": "x"})), cancel).await;
    assert_eq!((output.text.as_str(), bench.workspace.join("a").exists()), (INTERRUPTED, false));
}

#[test]
fn a_summary_is_one_short_line_whatever_the_arguments() {
    for (tool, arguments, expected) in [
        (&read_file::ReadFile as &dyn Tool, json!({"path": "src/main.rs"}), "Read src/main.rs".into()),
        (&edit_file::EditFile, json!([1]), "Edit".into()),
        (&shell::Shell, json!({"command": "a\nb\x1b[2J"}), "Run a b [2J".into()),
        (&shell::Shell, json!({"command": "é".repeat(99)}), format!("Run {}…", "é".repeat(80))),
    ] {
        assert_eq!(tool.summary(&arguments), expected);
    }
}
