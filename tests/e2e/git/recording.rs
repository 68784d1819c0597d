//! What commands change, watched in the sandbox and by snapshots outside it.

use std::path::Path;

use entity::SessionId;
use protocol::ToolOutput;
use protocol::changes::{CallKey, ChangesReply, ChangesRequest, Direction, Rewind, Rewound};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use workspace::{Confinement, ToolJob};

use super::{Gate, REPOSITORY, sh};
use crate::shell::Machine;

const SANDBOXED: Confinement = Confinement::Sandboxed { network: false, read_only: false };
const FILES: &str = "seq 9 > a; echo b > b; mkdir -p d/e build; echo f > d/e/f; echo g > d/g; ln -s d link; ln -s a alias; \
                     ln -s ../b build/back; echo build/ >> .gitignore; echo kept > kept.log; echo dirty >> src/file";

async fn machine() -> Machine {
    let machine = Machine::new().await;
    sh(&machine.workspace, &format!("{REPOSITORY}; {FILES}"));
    machine
}

async fn run(machine: &Machine, confinement: Confinement, command: &str) -> ToolOutput {
    let job = ToolJob {
        tool: "shell".into(),
        arguments: json!({"command": command}).to_string(),
        workspace: machine.workspace.clone(),
        confinement,
        seen: Default::default(),
        worktree: None,
        key: CallKey { tree: SessionId(1), call: command.into() },
    };
    machine.runner.run_in(machine.run.clone(), job, None, CancellationToken::new()).await
}

async fn rewind(machine: &Machine, direction: Direction, output: &ToolOutput) -> Rewound {
    let (operation, changes) = (uuid::Uuid::new_v4().to_string(), output.record.recorded.clone());
    let request = ChangesRequest::Rewind(Rewind { operation, direction, changes, head: None });
    let Ok(ChangesReply::Rewound(reply)) = machine.runner.answer(SessionId(1), &machine.workspace, request).await
    else {
        panic!()
    };
    reply
}

/// All but `.git` and the ignored folder.
fn files(workspace: &Path) -> String {
    let find = "find . -name .git -prune -o -name build -prune -o";
    sh(workspace, &format!("{find} -printf '%p %y %m %l\\n' | sort; {find} -type f -exec cksum {{}} + | sort"))
}

fn listed(output: &ToolOutput) -> Vec<&str> {
    output.changes.iter().map(|change| change.path.as_str()).collect()
}

async fn assert_undone_and_redone(machine: &Machine, confinement: Confinement, command: &str) -> ToolOutput {
    let (before, output) = (files(&machine.workspace), run(machine, confinement, command).await);
    let after = files(&machine.workspace);
    assert_eq!(output.record.incomplete, None, "{command}");
    for (direction, expected) in [(Direction::Undo, &before), (Direction::Redo, &after), (Direction::Undo, &before)] {
        assert_eq!(rewind(machine, direction, &output).await.not_rewound, [], "{command}");
        assert_eq!(files(&machine.workspace), *expected, "{command}");
    }
    output
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn the_sandbox_and_snapshots_list_the_same_changes_and_both_can_be_undone() {
    let machine = machine().await;
    for (command, expected) in [
        (
            "touch a; : >> b; mkdir -p d; rm -f none; cat a > /dev/null; echo x > \"${TMPDIR:-build}/x\"; rm \"${TMPDIR:-build}/x\"",
            "",
        ),
        ("sed -i s/1/one/ a; echo x >> kept.log; echo x > build/out; truncate -s 1 b", "a b"),
        ("cd d/e && echo x > ../../link/e/../g && echo x >> \"$PWD/../../alias\"", "a d/g"),
        ("echo x > build/back", "b"),
        ("mv d moved; echo x >> moved/g; mv b moved/e", "b d/e/f d/g moved/e/b moved/e/f moved/g"),
        ("mkdir -p build/n/m; echo x > build/n/m/o; mv build/n .; mv d build/d$$", "d/e/f d/g n/m/o"),
        (
            "cp -a d copy; chmod 600 copy/g; cp -p a b; tar c d | (mkdir t; tar x -C t)",
            "b copy/e/f copy/g t/d/e/f t/d/g",
        ),
        ("chmod -R go= d; chmod +x alias; exec 3< b; chmod 600 /dev/fd/3", "a b d/e/f d/g"),
        ("rm -r d link; echo x > d; ln -sf b alias; ln b hard; mkfifo build/fifo$$", "alias d d/e/f d/g hard link"),
        ("git checkout -q -- src; git clean -qfdx -e build", "a alias b d/e/f d/g link src/file"),
        (
            "for n in $(seq 300); do echo $n >> a; echo $n >> b; done; seq 5 | xargs -P5 -I@ cp a c@",
            "a b c1 c2 c3 c4 c5",
        ),
        ("exec 3> new; echo 1 >&3; mv new renamed; touch other; echo 2 >&3", "other renamed"),
    ] {
        for confinement in [SANDBOXED, Confinement::Unconfined] {
            let output = assert_undone_and_redone(&machine, confinement, command).await;
            assert_eq!(listed(&output).join(" "), expected, "{command}, {confinement:?}: {}", output.text);
        }
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn random_commands_in_the_sandbox_are_undone_exactly_with_and_without_namespaces() {
    const STEPS: [&str; 10] = [
        "echo $RANDOM >> X",
        "rm -r X",
        "mv -T X Y",
        "cp -PRT X Y",
        "mkdir -p X",
        "ln -sfT Y X",
        "chmod g+w X",
        "sed -i 1d X",
        ": > X",
        "mv X Y",
    ];
    const PATHS: [&str; 9] = ["a", "b", "d", "d/e", "d/e/f", "d/g", "link/g", "n", "n/g"];
    let (mut machine, mut random) = (machine().await, StdRng::seed_from_u64(1));
    for round in 0..30 {
        if round == 20 {
            machine.settings.namespaces = false;
            machine.restart(&[], &[]).await;
        }
        let mut pick = |choices: &[&'static str]| *choices.choose(&mut random).unwrap();
        let steps = [(); 15].map(|()| pick(&STEPS).replace('X', pick(&PATHS)).replace('Y', pick(&PATHS)));
        assert_undone_and_redone(&machine, SANDBOXED, &steps.join("; ")).await;
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn what_the_user_and_other_commands_change_meanwhile_is_not_a_sandboxed_commands_even_in_its_own_file() {
    let machine = machine().await;
    let mut gate = Gate::new(&machine.workspace.join(".git"));
    let command = format!("sed -i s/1/first/ a; {}; sed -i s/9/last/ a", gate.lines);
    let (slow, ()) = tokio::join!(run(&machine, SANDBOXED, &command), async {
        gate.reached().await;
        sh(&machine.workspace, "sed -i s/5/user/ a; echo user > b");
        assert_eq!(listed(&run(&machine, SANDBOXED, "touch watched").await), ["watched"]);
        assert_eq!(listed(&run(&machine, Confinement::Unconfined, "touch unwatched").await), ["unwatched"]);
        gate.open().await;
    });
    assert_eq!((listed(&slow), slow.changes[0].lines_added), (vec!["a"], 2));
    assert_eq!(rewind(&machine, Direction::Undo, &slow).await.rewound, ["a"]);
    assert_eq!(sh(&machine.workspace, "cat a b | xargs"), "1 2 3 4 user 6 7 8 9 user");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_file_that_two_commands_have_open_at_once_is_uncertain_for_both() {
    let machine = machine().await;
    let mut gate = Gate::new(&machine.workspace.join(".git"));
    let command = format!("exec 3>> a; echo slow >&3; {}; echo slow >&3", gate.lines);
    let (slow, quick) = tokio::join!(run(&machine, SANDBOXED, &command), async {
        gate.reached().await;
        let quick = run(&machine, SANDBOXED, "echo quick >> a").await;
        gate.open().await;
        quick
    });
    for output in [slow, quick] {
        assert!(matches!(&output.record.recorded[..], [change] if change.versions.is_uncertain), "{output:?}");
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_sandboxed_commands_changes_are_not_those_of_an_unwatched_one_beside_it() {
    let machine = machine().await;
    let mut gate = Gate::new(&machine.workspace.join(".git"));
    let command = format!("touch own; {}", gate.lines);
    let (unwatched, ()) = tokio::join!(run(&machine, Confinement::Unconfined, &command), async {
        gate.reached().await;
        run(&machine, SANDBOXED, "sed -i 1d a; mv d moved").await;
        gate.open().await;
    });
    assert_eq!(unwatched.record.recorded.iter().map(|change| &change.path).collect::<Vec<_>>(), ["own"]);
}
