//! `read_file`.

use super::*;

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
