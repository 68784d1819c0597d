//! What a run's own small machine gives its commands, and what it keeps from them, beyond the other walls.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::sandbox::{NETWORKED, SANDBOXED, expect, machine, with_files};
use crate::shell::Machine;

#[tokio::test]
#[cfg_attr(no_namespaces, ignore = "this machine has no namespaces")]
async fn a_command_changes_no_mode_outside_wherever_the_data_lies() {
    for above in ["/tmp", env!("CARGO_TARGET_TMPDIR")] {
        let mut machine = with_files(Machine::within(tempfile::tempdir_in(above).unwrap()).await);
        let files =
            ["outside/file", "server/file", "server/config.toml", "server/data/file", "server/data/workspaces/theirs"];
        let paths = files.map(|file| machine.root.join(file));
        let modes = || paths.each_ref().map(|path| path.metadata().unwrap().permissions().mode());
        let before = modes();
        let commands = files.map(|file| format!("chmod 000 $R/{file}"));
        for readable in [&[][..], &["server", "outside"], &["/"]] {
            machine.restart(readable, &[]).await;
            expect(&machine, SANDBOXED, &["chmod 600 file"], &commands.each_ref().map(String::as_str)).await;
            expect(
                &machine,
                NETWORKED,
                &["test $(ls ..) = mine"],
                &["touch ../new", "chmod 000 ..", "cat $R/server/config.toml"],
            )
            .await;
        }
        assert_eq!(modes(), before);
    }
}

#[tokio::test]
#[cfg_attr(no_namespaces, ignore = "this machine has no namespaces")]
async fn a_command_sees_no_process_from_outside_its_run() {
    let machine = machine().await;
    let mut other = tokio::process::Command::new("cat");
    let _other = other.arg0("OTHERS-SECRET").stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let listed = machine.run("cat /proc/[0-9]*/cmdline; :", SANDBOXED).await["output"].to_string();
    assert!(listed.contains("cmdline") && !listed.contains("OTHERS-SECRET"), "{listed}");
}

#[tokio::test]
#[cfg_attr(no_namespaces, ignore = "this machine has no namespaces")]
async fn tmp_is_the_runs_own_and_has_a_size_limit() {
    let mut machine = machine().await;
    machine.settings.max_sandbox_bytes = 1 << 20;
    machine.restart(&[], &[]).await;
    let file = format!("{}-beside", machine.root.display());
    expect(&machine, SANDBOXED, &[&format!("echo x > {file}; echo x > /dev/shm/a; echo x > /var/tmp/a")], &[]).await;
    expect(&machine, NETWORKED, &[&format!("cat {file} /dev/shm/a /var/tmp/a")], &[]).await;
    assert!(!fs::exists(&file).unwrap());

    let full = machine.run("head -c 2000000 /dev/zero > ~/big", SANDBOXED).await;
    assert!(full["hint"].as_str().unwrap().contains("max_sandbox_bytes"), "{full}");
    machine.restart(&[], &[]).await;
    expect(&machine, SANDBOXED, &[], &[&format!("cat {file}")]).await;
}

#[tokio::test]
#[cfg_attr(no_namespaces, ignore = "this machine has no namespaces")]
async fn a_command_has_terminals_and_sockets_of_its_own() {
    let machine = machine().await;
    let connects = |kind: &str, listen: &str, to: &str| {
        format!(
            "perl -MIO::Socket -e '$it = IO::Socket::{kind}->new({listen}, Listen => 1); IO::Socket::{kind}->new({to}) or die $!'"
        )
    };
    let tcp = connects("INET", "LocalAddr => q(127.0.0.1:3000)", "q(127.0.0.1:3000)");
    let unix = connects("UNIX", "Local => q(/tmp/socket)", "q(/tmp/socket)");
    expect(&machine, SANDBOXED, &[&tcp, &unix, "script -qec 'test -t 0' /dev/null"], &[]).await;
}

/// Under any other account, all the tests here take this way.
#[tokio::test]
#[cfg_attr(no_namespaces, ignore = "this machine has no namespaces")]
async fn an_ordinary_account_gets_the_same_machine_through_a_user_namespace() {
    let mut machine = machine().await;
    if rustix::process::geteuid().is_root() {
        let (script, program) = (machine.root.join("as-nobody"), env!("CARGO_BIN_EXE_midcourse"));
        // `sh` writes it, since a file that this process has open for writing could not be run.
        let write = "printf '#!/bin/sh\\nexec setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/9 $1 9<\"%s\"' \"$2\" > \"$1\" \
                     && chmod +x \"$1\" && chown -R 65534:65534 .";
        let mut sh = std::process::Command::new("sh");
        assert!(
            sh.args(["-c", write, "sh"])
                .arg(&script)
                .arg(program)
                .current_dir(&machine.root)
                .status()
                .unwrap()
                .success()
        );
        machine.settings.toolbox.reaper = Some(script);
    }
    machine.restart(&["outside"], &[]).await;
    let allowed = [
        "test $(id -u) != 0",
        "chmod 600 file",
        "cat $R/outside/file > /tmp/copy",
        "grep -q 'CapEff:.0*$' /proc/self/status",
    ];
    let denied = ["chmod 000 $R/outside/file", "chmod 000 $R/server/data/file", ": > /dev/tcp/127.0.0.1/3000"];
    expect(&machine, SANDBOXED, &allowed, &denied).await;
}
