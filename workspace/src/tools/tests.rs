//! The file tools, as tables of calls.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::Arc;

use entity::ChangeType;
use protocol::ToolOutput;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::call::INTERRUPTED;
use super::*;
use crate::{Confinement, ToolJob, ToolRunner, ToolboxConfig};

/// A workspace beside a folder `outside`, and what one session has seen of it.
struct Bench {
    _temp: tempfile::TempDir,
    workspace: PathBuf,
    runner: ToolRunner,
    seen: BTreeMap<String, String>,
}

impl Bench {
    async fn with(files: &[(&str, &[u8])]) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let workspace = temp.path().canonicalize().unwrap().join("workspace");
        let runner = ToolRunner::open(ToolboxConfig::default(), Some(&temp.path().join("data"))).await.unwrap();
        let bench = Self { _temp: temp, workspace, runner, seen: BTreeMap::new() };
        fs::create_dir(&bench.workspace).unwrap();
        bench.put("../outside/secret", b"SECRET\n");
        for (path, content) in files {
            bench.put(path, content);
        }
        bench
    }

    fn put(&self, path: &str, content: &[u8]) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn get(&self, path: &str) -> Vec<u8> {
        fs::read(self.workspace.join(path)).unwrap()
    }

    fn job(&self, tool: &str, arguments: &Value) -> ToolJob {
        let (workspace, seen) = (self.workspace.clone(), Arc::new(self.seen.clone()));
        ToolJob {
            key: Default::default(),
            tool: tool.into(),
            arguments: arguments.to_string(),
            workspace,
            confinement: Confinement::Unconfined,
            seen,
            worktree: None,
        }
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> ToolOutput {
        let output = self.runner.run(self.job(tool, &arguments), CancellationToken::new()).await;
        self.seen.extend(output.seen.clone());
        output
    }

    /// `Ok` is the whole text, `Err` a part of the error.
    async fn expect(&mut self, tool: &str, arguments: Value, expected: Result<&str, &str>) {
        let ToolOutput { text, is_error, .. } = self.call(tool, arguments.clone()).await;
        match expected {
            Ok(whole) => assert_eq!((text.as_str(), is_error), (whole, false), "{tool} {arguments}"),
            Err(part) => assert!(is_error && text.contains(part), "{tool} {arguments}: {text}"),
        }
    }
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_string": old, "new_string": new})
}

/// A call of each file tool, the two searches last.
fn calls_on(path: &str) -> [(&'static str, Value); 5] {
    [
        ("read_file", json!({"path": path})),
        ("write_file", json!({"path": path, "content": "x"})),
        ("edit_file", edit(path, "SECRET", "x")),
        ("glob_search", json!({"path": path, "pattern": "*"})),
        ("grep_search", json!({"path": path, "pattern": "."})),
    ]
}

#[tokio::test]
async fn a_read_gives_plain_lines_and_says_when_it_cuts() {
    let mut bench = Bench::with(&[
        ("a", b"one\n\"two\"\nthree"),
        ("bom", b"\xef\xbb\xbfone\r\n"),
        ("utf16", b"\xff\xfeo\0k\0"),
        ("binary", b"\x7fELF\0"),
        ("empty", b""),
    ])
    .await;
    let page = "\"two\"\n[Truncated: more lines follow. Continue with offset 2.]";
    for (arguments, expected) in [
        (json!({"path": "a", "offset": null}), Ok("one\n\"two\"\nthree")),
        (json!({"path": "a", "offset": "1", "limit": "1"}), Ok(page)),
        (json!({"path": "a", "offset": 2, "limit": 1}), Ok("three")),
        (
            json!({"path": "a", "offset": u64::MAX}),
            Ok("[Offset 18446744073709551615 is past the end: the file has 3 lines.]"),
        ),
        (json!({"path": "bom"}), Ok("one\r\n")),
        (
            json!({"path": "utf16"}),
            Ok("ok\n[The file is UTF-16, not UTF-8, so write_file and edit_file cannot change it.]"),
        ),
        (json!({"path": "a", "offset": 1, "column": 2}), Ok("wo\"\nthree")),
        (json!({"path": "a", "column": 9}), Ok("[Column 9 is past the end: the line at offset 0 has 3 characters.]")),
        (json!({"path": "binary"}), Ok("[This is a binary file, or text that is not UTF-8, so it is not shown.]")),
        (json!({"path": "empty"}), Ok("[The file is empty.]")),
        (json!({"path": "missing"}), Err("no such file. Find it with glob_search")),
        (json!({"path": "/elsewhere/empty"}), Err("call again with the path `empty`")),
        (json!({"path": "."}), Err("it is a folder")),
        (json!({}), Err("missing field `path`")),
    ] {
        bench.expect("read_file", arguments, expected).await;
    }
}

#[tokio::test]
async fn large_files_and_lines_give_bounded_output() {
    let long = "é".repeat(crate::folder::MAX_FILE_BYTES / 2 + 1) + "\nlast\n";
    let many = "a line of many that all match\n".repeat(10_000);
    let mut bench = Bench::with(&[("long", long.as_bytes()), ("many", many.as_bytes())]).await;
    for (tool, arguments, note) in [
        ("read_file", json!({"path": "long"}), "Any next line is at offset 1.]"),
        ("read_file", json!({"path": "long", "offset": 1}), "last\n"),
        ("read_file", json!({"path": "many", "limit": 10_000}), "Continue with offset 2184.]"),
        ("grep_search", json!({"pattern": "é"}), "[line truncated]\n"),
        ("grep_search", json!({"pattern": "match"}), "Narrow the pattern, the path or the glob.]"),
        ("edit_file", edit("long", "last", "end"), "the limit for a file is 8 MiB"),
        ("write_file", json!({"path": "new", "content": long}), "the limit for a file is 8 MiB"),
    ] {
        let text = bench.call(tool, arguments).await.text;
        assert!(text.ends_with(note) && text.len() < MAX_OUTPUT_BYTES + 200, "{tool}: {note}");
    }
}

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
async fn a_write_makes_folders_keeps_the_mode_and_reports_a_diff() {
    let mut bench = Bench::with(&[]).await;
    let created = bench.call("write_file", json!({"path": "a/b/c", "content": "one\ntwo"})).await.changes.remove(0);
    assert_eq!((created.r#type, created.lines_added, created.lines_deleted), (ChangeType::Created, 2, 0));

    let path = bench.workspace.join("a/b/c");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    let changed = bench.call("write_file", json!({"path": "a/b/c", "content": "one\n2\n"})).await.changes.remove(0);
    let patch = "--- a/a/b/c\n+++ b/a/b/c\n@@ -1,2 +1,2 @@\n one\n-two\n\\ No newline at end of file\n+2\n";
    assert_eq!((changed.r#type, changed.patch_content.as_str()), (ChangeType::Modified, patch));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);

    let content = "line\n".repeat(20_000);
    let large = bench.call("write_file", json!({"path": "large", "content": content})).await.changes.remove(0);
    assert_eq!(large.lines_added, 20_000);
    assert!(large.patch_content.len() <= 64 << 10 && large.patch_content.ends_with("left out\n"));
}

#[tokio::test]
async fn a_write_never_undoes_a_change_that_the_session_has_not_seen() {
    let mut bench = Bench::with(&[("a", b"one\n")]).await;
    let write = json!({"path": "a", "content": "mine\n"});
    bench.call("read_file", json!({"path": "./a"})).await;
    bench.put("a", b"one\ntheirs\n");
    bench.expect("write_file", write.clone(), Err("changed since you read it")).await;
    assert!(!bench.call("edit_file", edit("a", "one", "1")).await.is_error);
    bench.expect("write_file", write.clone(), Err("changed since you read it")).await;

    bench.expect("read_file", json!({"path": "a"}), Ok("1\ntheirs\n")).await;
    bench.expect("edit_file", edit("a", "1", "2"), Ok("Edited a: 1 replacement.")).await;
    bench.expect("write_file", write.clone(), Ok("Replaced a (5 bytes).")).await;
    fs::remove_file(bench.workspace.join("a")).unwrap();
    bench.expect("write_file", write, Ok("Created a (5 bytes).")).await;
}

#[tokio::test]
async fn a_file_is_replaced_only_after_some_of_its_text_was_read() {
    let mut bench = Bench::with(&[("a", b"one\ntwo\n"), ("empty", b""), ("binary", b"o\0k\0")]).await;
    let write = |path| json!({"path": path, "content": "mine\n"});
    for (tool, arguments) in [
        ("grep_search", json!({"pattern": "one"})),
        ("edit_file", edit("a", "one", "1")),
        ("read_file", json!({"path": "a", "offset": 9})),
    ] {
        assert!(!bench.call(tool, arguments).await.is_error);
        bench.expect("write_file", write("a"), Err("you have not read it")).await;
    }
    assert_eq!(bench.get("a"), b"1\ntwo\n");
    bench.call("read_file", json!({"path": "binary"})).await;
    bench.expect("write_file", write("binary"), Err("the file is binary")).await;
    bench.expect("write_file", write("empty"), Ok("Replaced empty (5 bytes).")).await;
}

#[tokio::test]
async fn a_rewrite_keeps_the_byte_order_mark_and_line_ends() {
    let mut bench = Bench::with(&[]).await;
    for (before, content, after) in [
        ("\u{feff}a\r\nb\r\n", "a\nc\nd", "\u{feff}a\r\nc\r\nd"),
        ("\u{feff}a\r\n", "\u{feff}b\r\n", "\u{feff}b\r\n"),
        ("a\nb\n", "a\r\nc\r\n", "a\nc\n"),
        ("a\r\nb\nc\r\nd", "x\na\nb\nc\nd\n", "x\r\na\r\nb\nc\r\nd\r\n"),
        ("a", "b\r\nc\n", "b\r\nc\n"),
    ] {
        bench.put("a", before.as_bytes());
        bench.call("read_file", json!({"path": "a"})).await;
        bench.call("write_file", json!({"path": "a", "content": content})).await;
        assert_eq!(String::from_utf8(bench.get("a")).unwrap(), after);
    }
}

#[tokio::test]
async fn both_writing_tools_keep_hard_links() {
    let mut bench = Bench::with(&[("a", b"a long first text\n")]).await;
    fs::hard_link(bench.workspace.join("a"), bench.workspace.join("b")).unwrap();
    bench.call("read_file", json!({"path": "a"})).await;
    for (tool, arguments, after) in [
        ("write_file", json!({"path": "a", "content": "short\n"}), "short\n"),
        ("edit_file", edit("b", "short", "longer again"), "longer again\n"),
    ] {
        bench.call(tool, arguments).await;
        assert_eq!([bench.get("a"), bench.get("b")], [after.as_bytes(); 2]);
        assert_eq!(bench.workspace.join("a").metadata().unwrap().nlink(), 2);
    }
    assert_eq!(fs::read_dir(&bench.workspace).unwrap().count(), 2);
}

#[tokio::test]
async fn no_write_mixes_encodings_or_stores_replacement_characters() {
    let files: [(&str, &[u8]); 3] =
        [("gbk", b"// \xbc\xc6\x95r\nint n = 1;\n"), ("utf16", b"\xff\xfeo\0k\0"), ("utf8", "é\n".as_bytes())];
    let mut bench = Bench::with(&files).await;
    for (path, _) in files {
        let text = bench.call("read_file", json!({"path": path})).await.text;
        assert_eq!(text.contains("not UTF-8"), path != "utf8", "{text}");
    }
    for (tool, arguments, cause) in [
        ("write_file", json!({"path": "gbk", "content": "// ???\n"}), "encoding is not UTF-8"),
        ("edit_file", edit("gbk", "n = 1", "数 = 1"), "encoding is not UTF-8"),
        ("edit_file", edit("gbk", "r\nint", "\nlong"), "middle of a character"),
        ("write_file", json!({"path": "utf16", "content": "no"}), "UTF-16"),
        ("edit_file", edit("utf16", "o", "no"), "UTF-16"),
        ("write_file", json!({"path": "new", "content": "\u{fffd}"}), "replacement character"),
        ("edit_file", edit("utf8", "é", "\u{fffd}"), "replacement character"),
    ] {
        bench.expect(tool, arguments, Err(cause)).await;
    }
    assert!(files.iter().all(|(path, content)| bench.get(path) == *content) && !bench.workspace.join("new").exists());
}

#[tokio::test]
async fn following_the_notes_reads_all_of_a_long_line() {
    let line = "aé字😀".repeat(30_000) + "END\n";
    let mut bench = Bench::with(&[("a", format!("first\n{line}").as_bytes())]).await;
    let (mut read, mut column) = (String::new(), "0".to_owned());
    while !read.ends_with('\n') {
        let text = bench.call("read_file", json!({"path": "a", "offset": 1, "column": column})).await.text;
        let note = "\n[Truncated: this line goes on. Continue with offset 1 and column ";
        let (part, rest) = text.split_once(note).unwrap_or((&text, ""));
        read += part;
        column = rest.split('.').next().unwrap().into();
    }
    assert!(read == line);
}

#[tokio::test]
async fn an_edit_keeps_every_byte_outside_the_match() {
    let mut bench = Bench::with(&[]).await;
    let cases: &[(&[u8], &str, &str, &[u8])] = &[
        (b"a\nb\nc", "b", "x\ny", b"a\nx\ny\nc"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\nc\r\n", "\r\nb\r\n", "\n", b"a\r\nc\r\n"),
        (b"a\r\nb", "b", "x\ny", b"a\r\nx\r\ny"),
        (b"k\r\nk\nk\r\n", "k", "x\ny", b"x\r\ny\r\nx\ny\nx\r\ny\r\n"),
        (b"\xef\xbb\xbfa\rb\n", "a", "x", b"\xef\xbb\xbfx\rb\n"),
        (b"caf\xe9 a \xff", " a ", "", b"caf\xe9\xff"),
    ];
    for (before, old, new, after) in cases {
        bench.put("a", before);
        bench.call("edit_file", json!({"path": "a", "old_string": old, "new_string": new, "replace_all": true})).await;
        assert_eq!(bench.get("a").escape_ascii().to_string(), after.escape_ascii().to_string());
    }
}

#[tokio::test]
async fn an_edit_that_is_not_clear_changes_nothing() {
    let mut bench = Bench::with(&[("a", b"aaa b b b")]).await;
    for (old, new, error) in [
        ("b", "x", "occurs 3 times"),
        ("aa", "x", "occurs 2 times"),
        ("c", "x", "not found"),
        ("aaa\tb", "x", "old_string has a tab (U+0009), and the file does not. The nearest passage starts on line 1"),
        ("", "x", "is empty"),
        ("aaa", "aaa", "are the same"),
    ] {
        bench.expect("edit_file", edit("a", old, new), Err(error)).await;
    }
    assert_eq!(bench.get("a"), b"aaa b b b");
}

#[tokio::test]
async fn edits_of_one_file_at_once_all_land() {
    let lines = |word: &'static str| (0..16).map(move |number| format!("{word} {number};\n"));
    let bench = Bench::with(&[("a", lines("old").collect::<String>().as_bytes())]).await;
    let jobs = lines("old").zip(lines("new")).map(|(old, new)| bench.job("edit_file", &edit("a", &old, &new)));
    futures::future::join_all(jobs.map(|job| bench.runner.run(job, CancellationToken::new()))).await;
    assert_eq!(bench.get("a"), lines("new").collect::<String>().as_bytes());
}

#[tokio::test]
async fn a_subfolder_of_a_repository_follows_the_rules_above_it_unless_they_ignore_all_of_it() {
    let mut bench = Bench::with(&[
        (".git/info/exclude", b"*.tmp\n"),
        (".gitignore", b"node_modules\r\n/apps/web/dist\r\n/scratch\r\n*.log\r\n"),
        ("apps/.gitignore", b"!kept.log\n"),
    ])
    .await;
    let top = bench.workspace.clone();
    for (folder, expected) in [("apps/web", "kept.log\n"), ("scratch", "a.tmp\ndist/b\nkept.log\nnode_modules/c\n")] {
        bench.workspace = top.join(folder);
        for file in ["a.tmp", "dist/b", "kept.log", "node_modules/c"] {
            bench.put(file, b"");
        }
        bench.expect("glob_search", json!({"pattern": "*"}), Ok(expected)).await;
    }
}

#[tokio::test]
async fn searches_are_sorted_and_skip_what_git_ignores() {
    let mut bench = Bench::with(&[
        ("../.gitignore", b"*\n"),
        (".gitignore", b"\xef\xbb\xbf/target\r\n\r\n*.log\r\n"),
        (".git/config.rs", b"needle\n"),
        ("target/built.rs", b"needle\n"),
        ("src/.gitignore", b"!kept.log\n"),
        ("src/kept.log", b"kept\n"),
        ("src/other.log", b"needle\n"),
        ("src/z.rs", b"one\r\nNeedle\r\nthree\r\n"),
        ("src/deep/a.rs", b"needle\n"),
        ("b.rs", b"\xef\xbb\xbfneedle"),
        ("c.bin", b"needle\0"),
    ])
    .await;
    let cut = "b.rs\n[Truncated: more than 1 files match. Narrow the pattern or the path.]";
    for (arguments, expected) in [
        (json!({"pattern": "*.rs"}), Ok("b.rs\nsrc/deep/a.rs\nsrc/z.rs\n")),
        (json!({"pattern": "src/*.rs"}), Ok("src/z.rs\n")),
        (json!({"pattern": bench.workspace.join("*.rs")}), Ok("b.rs\n")),
        (json!({"pattern": "deep/*", "path": "src"}), Ok("src/deep/a.rs\n")),
        (json!({"pattern": "**/*.log", "path": "src"}), Ok("src/kept.log\n")),
        (json!({"pattern": "*", "path": "target"}), Ok("target/built.rs\n")),
        (json!({"pattern": "*.rs", "head_limit": 1}), Ok(cut)),
        (json!({"pattern": "*.py"}), Ok("[No files match.]")),
        (json!({"pattern": "[a"}), Err("Invalid glob")),
        (json!({"pattern": "*", "path": "missing"}), Err("Cannot search missing")),
    ] {
        bench.expect("glob_search", arguments, expected).await;
    }
    let context = "src/z.rs-1-one\nsrc/z.rs:2:Needle\nsrc/z.rs-3-three\n";
    for (arguments, expected) in [
        (json!({"pattern": "^needle$"}), Ok("b.rs:1:needle\nsrc/deep/a.rs:1:needle\n")),
        (json!({"pattern": "^needle$", "ignore_case": true, "glob": "z.*"}), Ok("src/z.rs:2:Needle\n")),
        (json!({"pattern": "needle", "glob": "!src/**"}), Ok("b.rs:1:needle\n")),
        (json!({"pattern": "Needle", "path": "src/z.rs", "context_lines": "1"}), Ok(context)),
        (json!({"pattern": "("}), Err("Invalid pattern")),
    ] {
        bench.expect("grep_search", arguments, expected).await;
    }
}

#[tokio::test]
async fn a_search_says_when_gitignore_hid_every_match_and_can_include_ignored_files() {
    let large = vec![b'x'; 9 << 20];
    let mut bench =
        Bench::with(&[(".gitignore", b"dist/\n"), ("dist/a.html", b"needle"), (".git/b.html", b"needle")]).await;
    let hidden = "But .gitignore hides a match in dist/a.html: set include_ignored to see them all.]";
    for (tool, pattern, ignored, expected) in [
        ("glob_search", "*.html", false, format!("[No files match. {hidden}")),
        ("glob_search", "*.html", true, "dist/a.html\n".into()),
        ("grep_search", "needle", false, format!("[No matches. {hidden}")),
        ("grep_search", "needle", true, "dist/a.html:1:needle\n".into()),
        ("grep_search", "nowhere", false, "[No matches.]".into()),
    ] {
        bench.expect(tool, json!({"pattern": pattern, "include_ignored": ignored}), Ok(&expected)).await;
    }
    bench.put("dist/large", &large);
    let unsearched = "[No matches. What .gitignore names was not searched: set include_ignored to search it too.]";
    bench.expect("grep_search", json!({"pattern": "nowhere"}), Ok(unsearched)).await;
}

#[tokio::test]
async fn brackets_in_a_glob_are_a_name_as_well_as_a_class() {
    let files = ["app/[id]/a.ts", "app/[user-id]/b.js", "app/[[...slug]]/c.ts", "app/i/d.ts", "app/[id].vue"];
    let mut bench = Bench::with(&files.map(|path| (path, &b""[..]))).await;
    for (pattern, expected) in [
        ("app/[id]/*.ts", "app/[id]/a.ts\napp/i/d.ts\n"),
        (r"app/\[id\]/*", "app/[id]/a.ts\n"),
        ("app/[user-id]/*.[jt]s", "app/[user-id]/b.js\n"),
        ("**/[[...slug]]/*", "app/[[...slug]]/c.ts\n"),
        ("[id].vue", "app/[id].vue\n"),
    ] {
        bench.expect("glob_search", json!({"pattern": pattern}), Ok(expected)).await;
    }
}

#[tokio::test]
async fn a_search_follows_links_that_stay_inside_and_never_goes_round() {
    let mut bench = Bench::with(&[("one/a", b"needle"), ("two/b", b"")]).await;
    let absolute = bench.workspace.join("one/a");
    for (link, target) in
        [("file", absolute.to_str().unwrap()), ("one/up", ".."), ("one/two", "../two"), ("two/one", "../one")]
    {
        symlink(target, bench.workspace.join(link)).unwrap();
    }
    let found = "file:1:needle\none/a:1:needle\none/two/one/a:1:needle\ntwo/one/a:1:needle\n";
    bench.expect("grep_search", json!({"pattern": "needle"}), Ok(found)).await;
}

#[tokio::test]
async fn a_search_of_many_files_gives_the_first_matches_in_order() {
    let mut bench = Bench::with(&[]).await;
    let (line, names) = ("x".repeat(100), (0..1_000).map(|number| format!("{}/{number:03}", number / 100)));
    for name in names.clone() {
        bench.put(&name, line.as_bytes());
    }
    let fitting = names.take(MAX_OUTPUT_BYTES / 109).map(|name| format!("{name}:1:{line}\n")).collect::<String>();
    let expected = fitting + "[Truncated: more lines match. Narrow the pattern, the path or the glob.]";
    bench.expect("grep_search", json!({"pattern": "x"}), Ok(&expected)).await;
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
