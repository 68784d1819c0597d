//! `glob_search` and `grep_search`.

use super::*;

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
    let found = "file:1:needle\none/a:1:needle\ntwo/one/a:1:needle\n";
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
async fn more_folders_than_are_listed_at_once_keep_their_order() {
    let mut bench = Bench::with(&[]).await;
    let names = (0..600).flat_map(|number| [format!("{number:03}/a/b"), format!("{number:03}/c")]);
    for name in names.clone() {
        bench.put(&name, b"");
    }
    let expected: String = names.map(|name| name + "\n").collect();
    bench.expect("glob_search", json!({"pattern": "*", "head_limit": 2_000}), Ok(&expected)).await;
}
