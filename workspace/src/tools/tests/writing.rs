//! `write_file` and `edit_file`.

use super::*;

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
