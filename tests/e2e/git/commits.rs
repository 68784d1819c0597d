//! Commits from a workspace that is not the root of its repository's main checkout.

use std::fs;

use serde_json::json;

use super::{REPOSITORY, sh, shell};
use crate::rig::{Rig, has_namespaces};

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_commit_works_in_a_subfolder_and_a_linked_worktree_with_the_identity_that_the_user_has_there() {
    let rig = Rig::serving().await;
    let home = rig.folder();
    let settings =
        "[user]\nname = Home\nemail = home@localhost\n[includeIf \"gitdir:~/work/\"]\npath = work.gitconfig\n";
    fs::write(home.join(".gitconfig"), settings).unwrap();
    fs::write(home.join("work.gitconfig"), "[user]\nemail = work@localhost\n").unwrap();
    for folder in ["work", "hobby"] {
        sh(home, &format!("mkdir {folder}; cd {folder}; {REPOSITORY}; git worktree add -q ../{folder}-linked"));
    }
    for (tag, folder, email) in
        [("a", "work/src", "work"), ("b", "work-linked", "work"), ("c", "hobby-linked/src", "home")]
    {
        let parent = rig.session_with(json!({"workspace": home.join(folder)})).await;
        let turn =
            shell(&rig, rig.begin(parent, tag).await, tag, "echo > new && git add -A && git commit -qm New").await;
        assert_eq!(turn.result()["output"], "");
        let commit = sh(&home.join(folder), "git show --format='%an %ae' --shortstat; git status --porcelain");
        assert_eq!(commit, format!("Home {email}@localhost\n\n 1 file changed, 1 insertion(+)"), "{folder}");

        let turn = shell(&rig, turn, tag, "! echo > ../beside").await;
        if has_namespaces() {
            shell(&rig, turn, tag, "! git config a.b c && ! touch $(git rev-parse --git-path hooks)/pre-commit").await;
        }
    }
}
