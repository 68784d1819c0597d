//! A project's instructions and agent files, as other tools leave them.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

/// Reads the workspace `repository/api`. Content that starts with `->` makes a link.
fn read_under(root: Option<&str>, files: &[(&str, &[u8])]) -> ProjectFiles {
    let temp = tempfile::tempdir().unwrap();
    let repository = temp.path().canonicalize().unwrap().join("repository");
    let always: [(&str, &[u8]); 2] = [(".git/HEAD", b"ref: refs/heads/mend/it\n"), ("api/main.rs", b"")];
    for (path, content) in always.iter().chain(files) {
        let path = repository.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match content.strip_prefix(b"->") {
            Some(target) => symlink(repository.join(str::from_utf8(target).unwrap()), path).unwrap(),
            None => fs::write(path, content).unwrap(),
        }
    }
    ProjectFolder::open(&repository.join("api"), None, root.map(|root| repository.join(root)).as_deref())
        .unwrap()
        .files()
}

fn read(files: &[(&str, &[u8])]) -> ProjectFiles {
    read_under(None, files)
}

/// Each file as `name=text`.
fn listed(files: &ProjectFiles) -> Vec<String> {
    let parts = files.instructions.split("\n\nThe project's instructions, from its ").skip(1);
    parts.map(|part| part.replacen(":\n\n", "=", 1)).collect()
}

#[test]
fn instructions_are_read_from_the_root_down_to_the_workspace() {
    let files = read(&[
        ("../AGENTS.md", b"Above"),
        ("AGENTS.md", b"\xef\xbb\xbfOne\r\nTwo\r\n"),
        ("CLAUDE.md", b"One\nTwo"),
        (".claude/CLAUDE.md", b"Hidden"),
        ("claude.LOCAL.md", b"Mine"),
        (".claude/rules/web/b.md", b"B"),
        (".claude/rules/a.md", b"A"),
        ("api/AGENTS.override.md", b"Override"),
        ("api/AGENTS.md", b"Overridden"),
        ("api/CLAUDE.md", b"->AGENTS.md"),
        ("api/deeper/AGENTS.md", b"Below"),
        ("web/AGENTS.md", b"Beside"),
    ]);
    let expected = [
        "../AGENTS.md=One\nTwo",
        "../.claude/CLAUDE.md=Hidden",
        "../claude.LOCAL.md=Mine",
        "../.claude/rules/a.md=A",
        "../.claude/rules/web/b.md=B",
        "AGENTS.override.md=Override",
    ];
    assert_eq!((listed(&files), files.warnings), (expected.map(String::from).into(), vec![]));
    assert_eq!(files.environment.unwrap().checkout.unwrap().branch.as_deref(), Some("mend/it"));
    assert_eq!(listed(&read(&[("api/AGENTS.override.md", b" \n"), ("api/AGENTS.md", b"A")])), ["AGENTS.md=A"]);
}

#[test]
fn imports_are_followed_five_deep_from_the_file_that_has_them() {
    let files = read(&[
        ("CLAUDE.md", b"@docs/1.md"),
        ("docs/1.md", b"@2.md @../CLAUDE.md @alice @types/node @/components"),
        ("docs/2.md", b"@3.md"),
        ("docs/3.md", b"@4.md"),
        ("docs/4.md", b"@5.md"),
        ("docs/5.md", b"@6.md"),
        ("docs/6.md", b"Too deep"),
        ("api/CLAUDE.md", b"@docs/1.md"),
        ("api/docs/1.md", b"Own"),
    ]);
    assert_eq!(listed(&files)[5..], ["../docs/5.md=@6.md", "docs/1.md=Own"]);
    let [warning] = &files.warnings[..] else { panic!("{:?}", files.warnings) };
    assert!(
        warning.text().ends_with("5.md imports @6.md, which is not read: it is more than 5 imports deep."),
        "{warning}"
    );
}

#[test]
fn what_cannot_be_read_is_named_with_the_cause_and_nothing_outside_is_read() {
    for (content, cause) in [
        (&b"@../secret.md"[..], "it is outside the project"),
        (b"@link.md", "it is outside the project"),
        (b"@~/secret.md", "it is outside the project"),
        (b"@missing.md", "there is no such file"),
        (b"->../secret.md", "outside the workspace"),
        (b"One\ncaf\xe9", "line 2 is not UTF-8"),
    ] {
        let files = read(&[("AGENTS.md", content), ("../secret.md", b"SECRET"), ("link.md", b"->../secret.md")]);
        assert!(files.warnings.len() == 1 && files.warnings[0].text().contains(cause), "{cause}: {:?}", files.warnings);
        assert!(!files.instructions.contains("SECRET"));
    }
}

#[test]
fn the_size_limit_cuts_the_longest_file_and_says_so() {
    let files = read(&[("AGENTS.md", "é".repeat(100_000).as_bytes()), ("api/AGENTS.md", b"Own")]);
    let [root, own] = &listed(&files)[..] else { panic!() };
    assert!(root.ends_with("é\n[Truncated: read the file for the rest.]") && root.len() < 65 << 10);
    assert_eq!(own, "AGENTS.md=Own");
    assert!(
        files.warnings[0].text().ends_with("AGENTS.md is cut after 65533 bytes, since all instructions share 64 KiB.")
    );
}

#[test]
fn an_executor_reads_nothing_above_its_root_and_says_so() {
    let files =
        read_under(Some("api"), &[("AGENTS.md", b"Root"), (".claude/agents/a.md", b""), ("api/AGENTS.md", b"Own")]);
    assert_eq!(listed(&files), ["AGENTS.md=Own"]);
    assert!(
        files.agents.folders.iter().all(Vec::is_empty)
            && files.warnings[0].text().contains("above the executor's root")
    );
}

#[test]
fn a_managed_workspace_never_looks_above_itself() {
    let temp = tempfile::tempdir().unwrap();
    let root = temp.path().canonicalize().unwrap();
    let (data, workspace) = (root.join("data"), root.join("data/workspaces/1/1"));
    for folder in [&workspace, &root.join(".git")] {
        fs::create_dir_all(folder).unwrap();
    }
    for folder in workspace.ancestors().skip(1).take(4) {
        fs::write(folder.join("AGENTS.md"), "Above").unwrap();
    }
    assert_eq!(ProjectFolder::open(&workspace, Some(&data), None).unwrap().files().instructions, "");
}
