//! Taking changes back, and making them again.

use NotRewoundReason::*;
use entity::file_change::{FileVersion, Versions};

use super::*;

const FILES: &str = "seq 9 > a; echo b > b; echo true > tool; printf '\\0\\377' > logo; echo .env > .gitignore; \
                     echo K=1 > .env; mkdir -p src/deep empty; echo s > src/deep/s; ln -s a link";
const WRECK: &str = "echo 10 >> a; mv b c; chmod +x tool; echo x >> logo; rm .env link; mkdir link; echo l > link/l; \
                     rm -r src empty; echo file > src; mkdir -p new/deep; echo n > new/deep/n; ln -s ../a new/link";

#[test]
fn every_kind_of_change_is_undone_and_redone_exactly() {
    let project = Project::new(FILES);
    let (before, changes) = (project.files(), project.recorded(WRECK));
    let after = project.files();
    for _ in 0..2 {
        let undone = project.undo(&changes);
        assert_eq!((project.files(), left(&undone)), (before.clone(), vec![]));
        let files =
            [".env", "a", "b", "c", "link", "link/l", "logo", "new/deep/n", "new/link", "src", "src/deep/s", "tool"];
        assert_eq!(undone.rewound, files);
        assert_eq!((project.redo(&changes), project.files()), (undone, after.clone()));
    }
}

#[test]
fn a_later_change_is_merged_if_it_does_not_touch_and_otherwise_the_file_is_left() {
    for (setup, task, user, undone) in [
        ("seq 5 > f", "seq 0 5 > f", "echo 6 >> f", Some("1\n2\n3\n4\n5\n6\n")),
        ("printf 'a\\r\\nb\\r\\nc' > f", "printf 'A\\r\\nb\\r\\nc' > f", "printf d >> f", Some("a\r\nb\r\ncd")),
        ("seq 2 > f", "chmod +x f", "echo 3 >> f", Some("1\n2\n3\n")),
        ("seq 2 > f", "echo 3 >> f", "chmod 600 f", Some("1\n2\n")),
        ("seq 2 > f", "echo 3 >> f", "seq 2 > f", Some("1\n2\n")),
        ("seq 2 > f", "echo 3 >> f", "echo 4 >> f", None),
        ("seq 2 > f", "echo 3 >> f", "rm f", None),
        ("seq 2 > f", "rm f", "echo other > f", None),
        ("seq 2 > f", "echo 3 >> f", "rm f; mkdir f", None),
        (":", "seq 2 > f", "echo 3 >> f", None),
        (":", "seq 2 > f", "chmod +x f", None),
        ("printf '\\0\\n1\\n2\\n3\\n' > f", "printf '\\0\\0\\n1\\n2\\n3\\n' > f", "echo 4 >> f", None),
        ("ln -s a f", "ln -sf b f", "ln -sf c f", None),
    ] {
        let project = Project::new(setup);
        let changes = project.recorded(task);
        project.user(user);
        let (before, reply) = (project.files(), project.undo(&changes));
        match undone {
            Some(text) => assert_eq!((project.text("f"), left(&reply)), (text.into(), vec![]), "{task}; {user}"),
            None => assert_eq!((project.files(), left(&reply)), (before.clone(), vec![("f", ChangedSince)]), "{task}"),
        }
        let redone = project.redo(&changes);
        assert_eq!((left(&redone), project.files()), (vec![], before), "{task}; {user}");
        assert!(undone.is_some() || redone.rewound.is_empty(), "{task}; {user}");
    }
}

#[test]
fn changes_that_were_stored_out_of_order_are_still_undone() {
    let project = Project::new("echo 1 > f");
    let (first, second) = (project.recorded("echo 2 > f"), project.recorded("echo 3 > f"));
    let changes = [second, first].concat();
    assert_eq!((project.undo(&changes).rewound, project.text("f")), (vec!["f".into()], "1\n".into()));
}

#[test]
fn a_folder_that_the_task_made_stays_for_others_files_and_one_that_they_removed_is_made_again() {
    let project = Project::new("mkdir old; echo kept > old/kept");
    let changes = project.recorded("mkdir -p new/a new/b; touch new/a/own new/b/own; rm old/kept");
    project.user("touch new/a/users; chmod 700 new/b; rmdir old");
    assert_eq!(left(&project.undo(&changes)), []);
    assert_eq!(project.files().into_keys().collect::<Vec<_>>(), ["new", "new/a", "new/a/users", "old", "old/kept"]);
}

#[test]
fn a_folder_with_others_files_does_not_give_way_to_a_file() {
    let project = Project::new("echo file > f");
    let changes = project.recorded("rm f; mkdir f; touch f/own");
    project.user("touch f/users");
    assert_eq!(left(&project.undo(&changes)), [("f", PathBlocked)]);
    assert_eq!(project.files().into_keys().collect::<Vec<_>>(), ["f", "f/users"]);
}

#[test]
fn a_read_only_folder_is_emptied_and_gets_its_mode_back() {
    let project = Project::new("mkdir kept; touch kept/f; chmod 555 kept");
    let changes = project.recorded("chmod 755 kept; rm -r kept; mkdir made; touch made/f; chmod 555 made");
    assert_eq!(left(&project.undo(&changes)), []);
    assert_eq!(project.user("ls; ls kept; ls -ld kept | cut -c1-10; chmod 755 kept"), "kept\nf\ndr-xr-xr-x");
}

#[test]
fn no_link_is_followed_out_of_the_workspace() {
    let project = Project::new("mkdir d; echo old | tee d/edited d/deleted > f");
    let changes = project.recorded("echo new | tee d/edited d/created > f; rm d/deleted");
    project.user("mv d f ../outside; ln -s ../outside/d ../outside/f .");
    let (outside, reply) = (files_in(&project.around.join("outside")), project.undo(&changes));
    let expected =
        [("d/created", PathBlocked), ("d/deleted", PathBlocked), ("d/edited", ChangedSince), ("f", ChangedSince)];
    assert_eq!((left(&reply), reply.rewound.len()), (expected.into(), 0));
    assert_eq!(files_in(&project.around.join("outside")), outside);
}

#[test]
fn a_record_that_names_a_path_or_a_content_outside_is_refused() {
    let project = Project::new("mkdir .git; echo secret > ../outside/secret; mkfifo fifo");
    let change =
        |path: &str, before| RecordedChange { path: path.into(), versions: Versions { before, ..Versions::default() } };
    let (link, absolute) = (FileVersion::Link { target: "x".into() }, project.around.join("outside/new"));
    for path in ["../outside/new", absolute.to_str().unwrap(), ".git/new", ".GIT/new", "", "a//b", "a\0", "fifo"] {
        assert_eq!(left(&project.undo(&[change(path, link.clone())])), [(path, PathBlocked)]);
    }
    let content = FileVersion::File { hash: "../../../../outside/secret".into(), mode: 0o644 };
    assert_eq!(left(&project.undo(&[change("copy", content)])), [("copy", ContentMissing)]);
    assert_eq!(project.user("ls . .git ../outside | xargs"), ".: fifo ../outside: secret .git:");
}

#[test]
fn oversized_files_are_named_and_left() {
    let config = UndoConfig { max_file_bytes: 20, ..UndoConfig::default() };
    let project = Project::with("seq 99 | tee deleted edited > untouched; echo small | tee grown > small", config);
    let changes = project.recorded("rm deleted; echo x | tee -a edited > small; seq 99 | tee created > grown");
    let reply = project.undo(&changes);
    assert_eq!(left(&reply), ["created", "deleted", "edited", "grown"].map(|path| (path, Oversized)));
    assert_eq!(reply.rewound, ["small"]);
}

#[test]
fn a_damaged_content_is_never_written() {
    let project = Project::new("echo old > f");
    let changes = project.recorded("echo new > f");
    fs::write(project.changes.tree_folder(TREE).join(contents::hash(b"old\n")), "bad\n").unwrap();
    assert_eq!((left(&project.undo(&changes)), project.text("f")), (vec![("f", ContentMissing)], "new\n".into()));
}

#[test]
fn a_rewind_says_when_head_has_moved() {
    let commit = "git -c user.name=Test -c user.email=test@localhost commit -q --allow-empty -m Next";
    let project = Project::new("git init -q");
    for (lines, has_moved) in
        [(commit, true), ("git pack-refs --all", false), (commit, true), ("git checkout -q --detach", false)]
    {
        let head = project.command(lines).record.head;
        let request = Rewind { operation: project.next_name(), direction: Direction::Undo, changes: Vec::new(), head };
        let ChangesReply::Rewound(reply) = project.answer(ChangesRequest::Rewind(request)) else { panic!() };
        assert_eq!(reply.head_moved, has_moved, "{lines}");
    }
}

#[test]
fn a_repeated_operation_gives_the_same_reply_and_changes_nothing_more() {
    let project = Project::new("echo old > f");
    let changes = project.recorded("echo new > f");
    let first = project.rewind("once", Direction::Undo, &changes);
    project.user("echo new > f");
    assert_eq!((project.rewind("once", Direction::Undo, &changes), project.text("f")), (first, "new\n".into()));
}

#[test]
fn a_rewind_that_a_crash_cut_short_anywhere_is_finished_with_the_same_reply() {
    // Each is a state in which the files can be left, made from the undone ones.
    for partly in [":", WRECK, "rm -r src", "echo 10 >> a; rm b link", "rm -r src/deep; rmdir empty"] {
        let mut project = Project::new(FILES);
        let (before, changes) = (project.files(), project.recorded(WRECK));
        let (after, reply) = (project.files(), project.rewind("cut", Direction::Undo, &changes));
        project.crash_before_the_logs_end();
        project.user(partly);
        assert_eq!((project.rewind("cut", Direction::Undo, &changes), project.files()), (reply, before), "{partly}");
        project.redo(&changes);
        assert_eq!(project.files(), after, "{partly}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_every_file_as_it_is_and_the_rewind_can_be_made_later() {
    let project = Project::new("");
    let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=256k", "tmpfs"]).arg(&project.root).output();
    if !mount.is_ok_and(|output| output.status.success()) {
        return eprintln!("a full disk is not tested here: mounting needs root");
    }
    struct Mounted<'a>(&'a Path);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            let _ = Command::new("umount").arg("--lazy").arg(self.0).status();
        }
    }
    let _mounted = Mounted(&project.root);
    project.user("echo old > a; seq 9999 > large");
    let (before, changes) = (project.files(), project.recorded("echo new > a; mv large moved"));
    project.user("head -c 8192 /dev/zero > room; cat /dev/zero > filler 2>/dev/null || rm room");
    let (full, reply) = (project.files(), project.undo(&changes));
    assert_eq!((left(&reply), project.files()), (["a", "large", "moved"].map(|path| (path, WriteFailed)).into(), full));
    assert!(reply.not_rewound[0].message.contains("No space"), "{reply:?}");
    project.user("rm filler");
    assert_eq!((left(&project.undo(&changes)), project.files()), (vec![], before));
}

#[test]
fn a_change_is_uncertain_if_any_that_it_continues_is() {
    let project = Project::new("echo 1 > f");
    let mut changes = [project.recorded("echo 2 > f"), project.recorded("echo 3 > f")].concat();
    changes[0].versions.is_uncertain = true;
    assert_eq!(left(&project.undo(&changes)), [("f", Uncertain)]);
}

#[test]
fn a_redo_whose_undo_is_not_in_the_log_makes_the_change_again() {
    let project = Project::new("echo old > f");
    let changes = project.recorded("echo new > f");
    project.user("echo old > f");
    assert_eq!((project.redo(&changes).rewound, project.text("f")), (vec!["f".into()], "new\n".into()));
}

#[test]
fn a_rename_to_another_letter_case_is_undone() {
    let project = Project::new("echo text > name");
    let (before, changes) = (project.files(), project.recorded("mv name Name"));
    assert_eq!((left(&project.undo(&changes)), project.files()), (vec![], before));
}

#[test]
fn a_folders_mode_is_merged_and_a_folder_that_is_back_keeps_its_own() {
    let project = Project::new("mkdir -m 755 changed removed");
    let changes = project.recorded("chmod 750 changed; rmdir removed; echo file > removed");
    project.user("chmod 770 changed; rm removed; mkdir -m 700 removed");
    assert_eq!(left(&project.undo(&changes)), []);
    assert_eq!(project.user("ls -ld changed removed | cut -c1-10"), "drwxrwxr-x\ndrwx------");
}

#[test]
fn a_file_is_merged_until_more_than_ten_thousand_lines_have_changed() {
    for (added, is_merged) in [(10_000, true), (10_001, false)] {
        let project = Project::new("printf 'a\\nb\\nc\\n' > f");
        let changes = project.recorded("printf 'A\\nb\\nc\\n' > f");
        project.user(&format!("seq {added} >> f"));
        assert_eq!(left(&project.undo(&changes)).is_empty(), is_merged);
        assert_eq!(project.text("f").starts_with('a'), is_merged);
    }
}

#[test]
fn what_someone_changes_between_a_crash_and_the_rewinds_end_stays() {
    for meanwhile in ["echo theirs > f", "rm f", "rm f; mkdir f"] {
        let mut project = Project::new("echo old > f");
        let changes = project.recorded("echo new > f");
        project.rewind("cut", Direction::Undo, &changes);
        project.crash_before_the_logs_end();
        project.user(meanwhile);
        let (before, reply) = (project.files(), project.rewind("cut", Direction::Undo, &changes));
        assert_eq!((left(&reply), project.files()), (vec![("f", ChangedSince)], before), "{meanwhile}");
    }
}
