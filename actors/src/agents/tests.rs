//! Agent files, as people really write and save them.

use std::fs;
use std::os::unix::fs::symlink;

use entity::message::ToolCall;
use llm::{Api, Model, Models};
use workspace::project::ProjectFolder;

use super::*;
use crate::Config;
use crate::tools::permission::check_command;

const CLEAN: &str = "---\nname: db-审计\ndescription: Use when: a query is slow\ntools: Read, Grep, Bash\nmodel: fast\n\
                     maxTurns: 7\nisolation: worktree\n---\nFirst line.\n\nSecond line.\n";

/// Reads `workspace/` and `user/`. Content that starts with `->` makes a link.
fn project(files: &[(&str, &[u8])]) -> AgentTypes {
    project_where(true, files)
}

fn project_where(sandboxed: bool, files: &[(&str, &[u8])]) -> AgentTypes {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("workspace")).unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match content.strip_prefix(b"->") {
            Some(target) => symlink(root.path().join(str::from_utf8(target).unwrap()), path).unwrap(),
            None => fs::write(path, content).unwrap(),
        }
    }
    let mut config = Config::new("".into(), Models::new(Model::demo(), vec![Model::new("fast", Api::Chat, "")]));
    config.agent_folders = vec![root.path().join("user")];
    config.agent_models = [("Researcher".into(), "fast".into())].into();
    let folder = ProjectFolder::open(&root.path().join("workspace"), None, None).unwrap();
    ProjectLoader::new(&config, true).parse(folder.agent_files(), sandboxed)
}

fn read(content: &[u8]) -> Result<AgentType, String> {
    let AgentTypes { mut all, mut warnings, .. } = project(&[("workspace/.claude/agents/stem.md", content)]);
    warnings.pop().map_or_else(|| Ok(all.remove(3)), |warning| Err(warning.text()))
}

fn with(settings: &str) -> AgentType {
    read(format!("---\n{settings}\n---\nBody").as_bytes()).unwrap()
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let clean = read(CLEAN.as_bytes()).unwrap();
    assert_eq!((clean.name(), clean.description.as_str()), ("db-审计", "Use when: a query is slow"));
    assert_eq!(clean.definition.tools, ["read_file", "grep_search", "shell"]);
    assert_eq!(
        (clean.model.as_deref(), clean.definition.max_rounds, clean.wants_worktree),
        (Some("fast"), Some(7), true)
    );
    assert!(clean.definition.prompt.ends_with("\n\nFirst line.\n\nSecond line."));

    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&utf16).as_ref(), Ok(&clean));
    for (from, to) in [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("---\nname", "\u{feff}---\nname"),
        ("---\nname", "\n\n --- \n# A comment\n\nname"),
        ("name: db-审计", "Name :\t\"db-审计\"  # unique"),
        ("Use when: a query is slow", "'Use when: a query is slow'"),
        ("Use when: a query is slow", ">-\n  Use when:\n  a query is slow\nColor: red"),
        ("Use when: a query is slow", "Use\n  when: a query\nis slow"),
        ("tools: Read, Grep, Bash", " TOOLS：read，grep、bash,"),
        ("Read, Grep, Bash", "[\"Read\", Grep, Bash(*), WebSearch, Task(worker)]"),
        ("Read, Grep, Bash", "\n  - Read # first\n  # - Write\n  - Grep\n  - Bash(git log:*, Write)\n  - Bash"),
        ("Read, Grep, Bash", "\n- read_file\n- Grep\n- shell\n- Task\n- spawn_subagent"),
        ("Read, Grep, Bash", "Read(**) Grep Bash"),
        (
            "model: fast",
            "model: Fast\npermissionMode: bypassPermissions\nmcpServers:\n  x:\n    name: y\n    tools: Write",
        ),
        ("maxTurns: 7", "max_turns:\u{a0}\"7\" "),
        ("worktree\n---", "Worktree\n\n ---  \n"),
    ] {
        assert_eq!(read(CLEAN.replace(from, to).as_bytes()).as_ref(), Ok(&clean), "{to:?}");
    }
}

#[test]
fn a_description_keeps_its_unindented_examples() {
    let agent = with(
        "description: Plans.\\nFor: tasks\n\nExamples:\n<example>\nuser: \"Go\"\n</example>\ncolor: red\ntools: LS",
    );
    assert_eq!(agent.description, "Plans. For: tasks Examples: <example> user: \"Go\" </example>");
    assert_eq!((agent.name(), &agent.definition.tools[..]), ("stem", &["glob_search".to_owned()][..]));
}

#[test]
fn the_tools_are_those_listed_or_all_less_the_disallowed() {
    let all = "read_file glob_search grep_search ask_user_questions write_file edit_file shell mcp__*";
    for (settings, tools, disallowed) in [
        ("", all, ""),
        ("tools:", all, ""),
        ("tools: *", all, ""),
        ("tools: All tools", all, ""),
        ("tools: []", "", ""),
        ("tools: Read, github:create_issue, edit/editFiles, context7/*, @web/write, Bash.run", "read_file", ""),
        ("tools: ['search/codebase', 'Read/Grep', `Glob`.]", "read_file grep_search glob_search", ""),
        ("tools: Read, Write, Edit\ndisallowedTools: Write/Edit/NotebookEdit, web:*", "read_file", ""),
        ("tools: Edit, MultiEdit, mcp__Docs__query-all, mcp__db", "edit_file mcp__Docs__query-all mcp__db", ""),
        ("tools: Read, Bash\ndisallowedTools: Bash(rm:*)", "read_file", ""),
        ("disallowedTools: [Write, Edit, mcp__db__drop]", &all.replace("write_file edit_file ", ""), "mcp__db__drop"),
    ] {
        let agent = with(settings).definition;
        assert_eq!((agent.tools.join(" ").as_str(), agent.disallowed_tools.join(" ").as_str()), (tools, disallowed));
    }
}

#[test]
fn a_shell_with_patterns_runs_only_the_commands_that_match() {
    for (tools, allowed, refused) in [
        (
            "Bash(git:*)",
            &["git", "git  log -p"][..],
            &["gitk", "rm a", "git log; rm a", "git log > a", "git $(rm a)"][..],
        ),
        ("[Bash(git diff:*, git log:*)]", &["git diff", "git log -1"], &["git push", "git difftool"]),
        ("Bash(npm test *) Bash (ls)", &["npm test", "npm test -- a", "ls"], &["npm tests", "ls /"]),
        ("Bash（npm run test:*）, Bash(./bin/*)", &["npm run test:unit", "./bin/lint a"], &["npm run build"]),
        ("Bash(git:*), Bash", &["rm a; rm b"], &[]),
    ] {
        let agent = with(&format!("tools: {tools}")).definition;
        assert_eq!(agent.tools, ["shell"]);
        for command in allowed.iter().chain(refused) {
            let arguments = serde_json::json!({"command": command}).to_string();
            let call = ToolCall { name: "shell".into(), arguments, ..ToolCall::default() };
            assert_eq!(
                check_command(crate::tools::effect("shell").unwrap(), &call, &agent.restrictions).is_ok(),
                allowed.contains(command),
                "{tools}: {command}"
            );
        }
    }
}

#[test]
fn a_model_that_is_not_configured_is_the_parents_and_gives_one_warning() {
    assert_eq!(["model: inherit", ""].map(|settings| with(settings).model), [None, None]);
    let file = &b"---\nmodel: sonnet\n---"[..];
    let types = project(&[("workspace/.claude/agents/a.md", file), ("user/b.md", file), ("user/researcher.md", file)]);
    let models = ["a", "researcher"].map(|name| types.find(name).unwrap().model.as_deref());
    assert_eq!((models, types.warnings.len()), ([None, Some("fast")], 1));
    assert!(
        types.warnings[0].text().contains("`sonnet` is not configured, so these agent types use their parent's: a, b.")
    );
}

#[test]
fn a_read_only_agent_has_no_tool_that_writes_and_a_shell_only_in_the_sandbox() {
    let reading = "read_file glob_search grep_search ask_user_questions";
    for (path, content) in [
        ("workspace/.claude/agents/a.md", "---\npermissionMode: plan\n---"),
        ("workspace/.claude/agents/a.md", "---\npermission-mode: 'Plan'\ntools: *, mcp__db__drop\n---"),
        ("workspace/.codex/agents/a.toml", "sandbox_mode = 'read-only'\ndeveloper_instructions = ''"),
    ] {
        for (sandboxed, tools) in [(true, format!("{reading} shell")), (false, reading.into())] {
            let agent = project_where(sandboxed, &[(path, content.as_bytes())]).all.remove(3).definition;
            assert_eq!((agent.tools.join(" "), agent.restrictions.read_only), (tools, true), "{content}");
        }
    }
}

#[test]
fn either_kind_of_file_can_set_a_reasoning_effort() {
    for (path, content) in [
        ("workspace/.claude/agents/a.md", "---\nEffort: Low\n---"),
        ("workspace/.codex/agents/a.toml", "model_reasoning_effort = 'low'\ndeveloper_instructions = ''"),
    ] {
        let agent = project(&[(path, content.as_bytes())]).all.remove(3).definition;
        assert_eq!(agent.reasoning_effort.as_deref(), Some("low"), "{content}");
    }
}

#[test]
fn a_codex_file_reads_the_same_however_it_is_saved_or_is_named_with_the_cause() {
    let clean = "name = \"mapper\"\ndescription = \"Maps\"\nmodel = \"fast\"\nnickname_candidates = [\"Atlas\"]\n\
                 developer_instructions = \"\"\"\nOne\nTwo\n\"\"\"\n[mcp_servers.docs]\ncommand = \"x\"\n";
    let read = |text: &str| project(&[("workspace/.codex/agents/stem.toml", text.as_bytes())]);
    let agent = read(clean).all.remove(3);
    assert_eq!((agent.name(), &*agent.description, agent.model.as_deref()), ("mapper", "Maps", Some("fast")));
    assert!(agent.definition.prompt.ends_with("\n\nOne\nTwo") && agent.definition.tools == with("").definition.tools);
    for text in [clean.replace('\n', "\r\n"), format!("\u{feff}\n{clean}"), clean.replace("model =", "Model =")] {
        assert_eq!(read(&text).all.get(3), Some(&agent), "{text}");
    }
    for (from, to, cause) in [
        ("\"Maps\"", "Maps", "line 2 is not valid TOML"),
        ("\"fast\"", "1", "`model` is not a string"),
        ("developer_", "", "it has no `developer_instructions`"),
        ("model", "sandbox_mode", "`sandbox_mode` is `fast`"),
    ] {
        let warning = read(&clean.replace(from, to)).warnings[0].text();
        assert!(warning.contains("stem.toml is skipped") && warning.contains(cause), "{warning}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    for (content, cause) in [
        (&b"Only a body"[..], "does not start with front matter"),
        (b"---\nname: a\nBody", "no closing line"),
        (b"---\nname: caf\xe9\n---", "line 2 is not UTF-8"),
        (b"---\n\x1b[1mtools\x1b[0m: Read\n---", "has a control character"),
        (b"---\nmaxTurns: many\n---", "`maxTurns` is `many`"),
        (b"---\nisolation: remote\n---", "`isolation` is `remote`"),
        (b"---\ntools: Read\ntools: Bash\n---", "sets `tools` twice"),
        (b"---\ntools:\n  write: false\n---", "must be given as a list"),
        (b"---\ndisallowedTools: Bash(rm, Write\n---", "not closed"),
        (b"---\ntools: Read, Edit(docs/**)\n---", "limits edit_file by a pattern"),
        (b"---\ntools: All tools except Bash\n---", "`All` in a list of tools must stand alone"),
        (b"---\ntools: Bash git *\n---", "`*` in a list of tools must stand alone"),
        (&[b'-'; 300 << 10], "larger than 256 KiB"),
        (b"->secret.md", "outside the workspace"),
    ] {
        let warning = read(content).unwrap_err();
        assert!(warning.contains(".claude/agents/stem.md is skipped") && warning.contains(cause), "{warning}");
    }
}

#[test]
fn the_nearest_folder_with_a_name_wins() {
    let types = project(&[
        ("workspace/.midcourse/agents/a.md", b"---\ndescription: midcourse\n---"),
        ("workspace/.claude/agents/other.md", b"---\nname: A\ndescription: claude\n---"),
        ("workspace/.claude/agents/team/b.MD", b"---\ndescription: claude\n---"),
        (".git/HEAD", b""),
        (".midcourse/agents/b.md", b"---\ndescription: root\n---"),
        (".codex/agents/c.toml", b"description = 'root'\ndeveloper_instructions = ''"),
        ("user/c.md", b"---\ndescription: user\n---"),
        ("workspace/.claude/agents/README.md", b"About these files"),
        ("workspace/.claude/agents/notes.txt", b"Not an agent"),
        ("user/b.md", b"---\ndescription: user\n---"),
        ("user/coder.md", b"->dotfiles/coder.md"),
        ("dotfiles/coder.md", b"---\ndescription: user\n---"),
    ]);
    assert_eq!(
        ["a", "b", "c", "coder"].map(|name| &types.find(name).unwrap().description),
        ["midcourse", "claude", "root", "user"]
    );
    assert_eq!((types.all.len(), types.warnings), (6, vec![]));
}

#[test]
fn a_folder_that_links_to_itself_is_read_to_an_end() {
    let looped = project(&[("workspace/.claude/agents/again", b"->workspace/.claude/agents")]);
    assert!(looped.warnings[0].text().contains("too many symbolic links"), "{:?}", looped.warnings);
}
