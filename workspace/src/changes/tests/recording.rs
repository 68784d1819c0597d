//! What is recorded and listed, for whom, and for how long.

use entity::ChangeType;
use protocol::changes::MAX_RECORDED_CHANGES;

use super::*;

#[test]
fn a_commands_changes_are_listed_with_their_patches_but_not_earlier_or_ignored_ones() {
    let project = Project::new(
        "printf '*.log\\nbuild/\\n' > .gitignore; mkdir build; echo one | tee file gone linked same > touched",
    );
    let output = project.command(
        "echo two >> file; rm gone; ln -sf file linked; printf '\\0' > binary; mkdir -p new/empty; \
         echo one > same; touch touched a.log build/out",
    );
    assert_eq!(listed(&output), ["binary", "file", "gone", "linked"]);
    let kinds: Vec<_> = output.changes.iter().map(|change| (change.r#type, change.lines_added)).collect();
    use ChangeType::*;
    assert_eq!(kinds, [(Created, 0), (Modified, 1), (Deleted, 0), (Modified, 1)]);
    assert_eq!(output.changes[1].patch_content, "--- a/file\n+++ b/file\n@@ -1 +1,2 @@\n one\n+two\n");
    let recorded: Vec<_> = output.record.recorded.iter().map(|change| change.path.as_str()).collect();
    assert_eq!(recorded, ["a.log", "binary", "file", "gone", "linked", "new", "new/empty"]);
    assert_eq!(output.record.incomplete, None);
}

#[test]
fn a_file_that_is_rewritten_at_once_with_the_same_size_and_time_is_noticed() {
    let project = Project::new("echo aaa > file; touch -r file time");
    for text in ["bbb", "ccc", "ddd"] {
        assert_eq!(listed(&project.command(&format!("echo {text} > file; touch -r time file"))), ["file"]);
    }
}

#[test]
fn a_folder_that_becomes_ignored_is_not_deleted_and_one_that_ceases_to_be_is_not_created() {
    let project = Project::new("echo a/ > .gitignore; mkdir a b; touch a/file b/file");
    assert_eq!(project.recorded("echo b/ > .gitignore").len(), 1);
    assert_eq!(listed(&project.command("touch a/new b/new")), ["a/new"]);
}

#[test]
fn rules_with_a_byte_order_mark_and_crlf_ignore_the_same_files() {
    let project = Project::new("printf '\\357\\273\\277*.log\\r\\n\\r\\nbuild/\\r\\n' > .gitignore");
    assert_eq!(listed(&project.command("mkdir build; touch a.log build/out kept")), ["kept"]);
}

#[test]
fn what_could_be_either_of_two_commands_is_uncertain_and_never_taken_back() {
    let project = Project::new("");
    let first = project.begin_command();
    project.user("touch early");
    let second = project.begin_command();
    project.user("touch either");
    let first = finish(&first);
    project.user("touch late");
    let second = finish(&second);
    assert_eq!((listed(&first), uncertain(&first)), (vec!["early", "either"], vec!["either"]));
    assert_eq!((listed(&second), uncertain(&second)), (vec!["either", "late"], vec!["either"]));
    let reply = project.undo(&first.record.recorded);
    assert_eq!(
        (left(&reply), &reply.rewound[..]),
        (vec![("either", NotRewoundReason::Uncertain)], &["early".into()][..])
    );
}

#[test]
fn a_file_tools_write_and_a_rewind_during_a_command_are_not_the_commands() {
    let project = Project::new("seq 9 > file");
    let earlier = project.write("earlier", "x");
    let command = project.begin_command();
    project.user("sed s/1/first/ file > new; mv new file");
    project.write("file", project.text("file").replace('5', "tool"));
    project.write("folder/written", "x");
    project.undo(&earlier.record.recorded);
    project.user("sed s/9/last/ file > new; mv new file");
    let output = finish(&command);
    assert_eq!((listed(&output), output.changes[0].lines_added, uncertain(&output).len()), (vec!["file"], 2, 0));
    project.undo(&output.record.recorded);
    assert_eq!(project.text("file"), "1\n2\n3\n4\ntool\n6\n7\n8\n9\n");
}

#[test]
fn past_the_limits_new_files_are_counted_and_lost_work_is_still_kept() {
    let project = Project::new("echo work > work");
    let recorder = project.begin_command();
    for number in 0..MAX_RECORDED_CHANGES + 50 {
        fs::hard_link(project.root.join("work"), project.root.join(format!("a{number}"))).unwrap();
    }
    fs::remove_file(project.root.join("work")).unwrap();
    let ToolOutput { changes, record, .. } = finish(&recorder);
    assert_eq!((changes.len(), record.recorded.len()), (1_000, MAX_RECORDED_CHANGES));
    assert_eq!(changes.len() + record.left_out as usize, MAX_RECORDED_CHANGES + 51);
    assert!(record.incomplete.unwrap().contains("more files than can be recorded"));
    assert!(record.recorded.iter().any(|change| change.path == "work"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_text_makes_the_record_incomplete() {
    let output = Project::new("").command("touch plain \"$(printf 'caf\\351')\"");
    assert_eq!(listed(&output), ["plain"]);
    assert!(output.record.incomplete.unwrap().contains("not UTF-8"));
}

#[test]
fn what_a_call_had_changed_at_a_crash_is_recovered_and_later_changes_are_uncertain() {
    let mut project = Project::new("echo old | tee edited gone written > later");
    let before = project.files();
    let (command, tool) = (project.recorder("command"), project.recorder("tool"));
    command.use_snapshots();
    project.user("echo new > edited; rm gone");
    let lock = tool.lock(Path::new("written"));
    project.user("echo new > written");
    drop(lock);
    std::mem::forget((command, tool));
    project.restart();
    // A file system's clock lags behind by a tick.
    let disk = Disk::open(&project.root, 0).unwrap();
    while disk.stamp("later").unwrap().unwrap().changed_at() <= project.changes.opened {
        project.user("echo new > later");
    }

    let (command, tool) = (project.recover("command"), project.recover("tool"));
    assert_eq!((listed(&command), uncertain(&command)), (vec!["edited", "gone", "later"], vec!["later"]));
    assert_eq!((listed(&tool), project.recover("unknown").record.recorded.len()), (vec!["written"], 0));
    project.user("touch afterwards");
    assert_eq!(project.recover("command").record, command.record);
    project.user("rm afterwards; echo old > later");
    project.undo(&[command.record.recorded, tool.record.recorded].concat());
    assert_eq!(project.files(), before);
}

#[test]
fn what_another_call_was_changing_at_a_crash_is_not_a_commands() {
    let mut project = Project::new("");
    let (command, tool) = (project.recorder("command"), project.recorder("tool"));
    tool.open("earlier");
    command.use_snapshots();
    tool.open("later");
    drop(tool.lock(Path::new("released")));
    project.user("touch earlier later released");
    std::mem::forget((command, tool));
    project.restart();
    assert_eq!(listed(&project.recover("command")), ["released"]);
    assert_eq!(listed(&project.recover("tool")), ["earlier", "later"]);
}

#[test]
fn net_changes_are_paged_and_labelled_and_leave_out_what_others_did_in_between() {
    let config = UndoConfig { max_file_bytes: 100, ..UndoConfig::default() };
    let project = Project::with("seq 9 > file; echo moved > old", config);
    let mut changes = project.recorded("sed s/1/one/ file > new; mv new file; touch temporary");
    project.user("sed s/5/user/ file > new; mv new file");
    changes.extend(
        project.recorded("echo 10 >> file; rm temporary; mv old renamed; seq 99 > large; printf '\\0' > binary"),
    );

    let (files, total) = project.net(&changes, 0, 10);
    let paths: Vec<_> = files.iter().map(|file| file.change.path.as_str()).collect();
    assert_eq!((paths, total), (vec!["binary", "file", "large", "renamed"], 4));
    assert!(files[0].binary && files[2].oversized && !files[1].uncertain);
    assert_eq!((files[1].change.lines_added, files[1].change.lines_deleted), (2, 1));
    assert_eq!((files[3].renamed_from.as_deref(), files[3].change.lines_added), (Some("old"), 0));
    assert_eq!(project.net(&changes, 1, 2), (files[1..3].to_vec(), 4));
}

#[test]
fn contents_go_with_their_tree_or_their_age_and_a_killed_process_leaves_no_snapshot() {
    let project = Project::new("echo old > file");
    let (data, changes) = (project.around.join("data/changes"), project.recorded("echo new > file"));
    fs::write(data.join("snapshots/abandoned"), "content").unwrap();
    project.changes.expire();
    assert_eq!(files_in(&data.join("snapshots")).len(), 1);
    assert!(!project.net(&changes, 0, 1).0[0].content_missing);

    expiry::remove_old_contents(&data.join("trees"), Duration::ZERO);
    assert!(project.net(&changes, 0, 1).0[0].content_missing);
    assert_eq!(left(&project.undo(&changes)), [("file", NotRewoundReason::ContentMissing)]);
    assert_eq!(project.files().into_keys().collect::<Vec<_>>(), ["file"]);

    project.answer(ChangesRequest::RemoveContents);
    assert!(files_in(&data).values().all(|node| *node == Node::Folder));
}

#[test]
fn versions_that_a_call_has_replaced_are_removed_unless_another_call_has_kept_them_too() {
    let project = Project::new("");
    let recorder = project.recorder("rewrites");
    for text in ["temporary", "shared", "last"] {
        let _lock = recorder.lock(Path::new("file"));
        fs::write(project.root.join("file"), text).unwrap();
    }
    project.write("other", "shared");
    finish(&recorder);
    let contents = Contents::new(project.changes.tree_folder(TREE));
    let is_kept = |text: &str| contents.read(&contents::hash(text.as_bytes())).is_some();
    assert_eq!(["temporary", "shared", "last"].map(is_kept), [false, true, true]);
}
