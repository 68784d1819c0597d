//! What a sandboxed command can and cannot reach, on files, listeners and processes that each test sets up.

use std::fs;
use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Stdio;

use serde_json::{Value, json};
use workspace::{Confinement, SandboxKind};

use crate::rig::has_namespaces;
use crate::shell::Machine;

pub const SANDBOXED: Confinement = Confinement::Sandboxed { network: false, read_only: false };
pub const NETWORKED: Confinement = Confinement::Sandboxed { network: true, read_only: false };
const READ_ONLY: Confinement = Confinement::Sandboxed { network: false, read_only: true };

const FILES: [&str; 8] = [
    "outside/file",
    "server/config.toml",
    "server/file",
    "server/data/file",
    "server/data/workspaces/theirs/file",
    "server/data/workspaces/mine/file",
    "cache/file",
    "cache/credentials.toml",
];

/// A machine with [`FILES`].
pub async fn machine() -> Machine {
    with_files(Machine::new().await)
}

pub fn with_files(machine: Machine) -> Machine {
    assert_eq!(machine.runner.sandbox(), Ok(()));
    assert_eq!(machine.runner.sandbox_kind() == SandboxKind::Namespaces, has_namespaces());
    for file in FILES.map(|file| machine.root.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "before").unwrap();
    }
    machine
}

/// Landlock and seccomp deny, and namespaces leave a thing absent, read-only or mounted.
pub fn is_refused(result: &Value) -> bool {
    #[rustfmt::skip]
    let refusals = [
        "Permission denied", "Operation not permitted", "Invalid cross-device link", "No such file or directory",
        "Read-only file system", "Device or resource busy", "No such process", "Connection refused",
    ];
    result["exit_code"] != 0 && refusals.iter().any(|refusal| result["output"].to_string().contains(refusal))
}

#[tokio::test]
#[cfg(no_sandbox)]
async fn where_there_is_no_sandbox_a_command_that_needs_one_does_not_run() {
    let machine = Machine::new().await;
    let (why, result) = (machine.runner.sandbox().unwrap_err(), machine.run("touch ran", SANDBOXED).await);
    assert!(result["error"].as_str().unwrap().contains(&why) && !machine.workspace.join("ran").exists());
}

/// Each command must succeed, or else be refused by the kernel. `$R` is the machine's root.
pub async fn expect(machine: &Machine, confinement: Confinement, allowed: &[&str], denied: &[&str]) {
    for command in allowed.iter().chain(denied) {
        let result =
            machine.run(&format!("export LC_ALL=C R='{}'; {command}", machine.root.display()), confinement).await;
        let as_expected = if denied.contains(command) { is_refused(&result) } else { result["exit_code"] == 0 };
        assert!(as_expected, "{command} under {confinement:?}: {result}");
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_command_writes_only_in_its_workspace_and_its_private_folder() {
    let mut machine = machine().await;
    let allowed = [
        "mkdir -p a/b && echo x > a/b/c && mv a/b/c a/d && ln -s d a/e && rm -r a",
        "echo x > $TMPDIR/a && mv $TMPDIR/a moved && echo x > ~/a",
        "echo x > /dev/null && echo x > /dev/stderr && cat <(echo x) <<< x",
    ];
    let denied = [
        "echo x > $R/outside/new",
        "echo x >> $R/outside/file",
        "truncate -s 0 $R/outside/file",
        "rm $R/outside/file",
        "mv $R/outside/file taken",
        "ln $R/outside/file hard",
        "ln -sf $R/outside/file soft && echo x > soft",
        "echo x > ../theirs/file",
        "mkdir $R/server/data/new",
    ];
    for confinement in [SANDBOXED, NETWORKED] {
        expect(&machine, confinement, &allowed, &denied).await;
    }
    assert!(FILES.iter().all(|file| fs::read(machine.root.join(file)).unwrap() == b"before"));
    assert!(!machine.root.join("outside/new").exists());

    let home = machine.run("printf %s ~; chmod 500 ~ && test -e ~/a", SANDBOXED).await;
    assert_eq!(home["exit_code"], 0, "the home lasts for the run");
    machine.restart(&[], &[]).await;
    assert!(!fs::exists(home["output"].as_str().unwrap()).unwrap(), "{home}");
    expect(&machine, SANDBOXED, &[], &["cat ~/a"]).await;
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn the_servers_data_is_unreadable_even_below_an_allowed_folder() {
    let mut machine = machine().await;
    let data = ["cat $R/server/data/file", "ls ../theirs/", "cat ../theirs/file", "cat $R/outside/file"];
    expect(&machine, SANDBOXED, &["cat file"], &data).await;
    expect(&machine, NETWORKED, &["cat file"], &data).await;

    std::os::unix::fs::symlink("data", machine.root.join("server/link")).unwrap();
    machine.restart(&["server", "server/data/workspaces"], &[]).await;
    expect(&machine, SANDBOXED, &["cat file", "cat $R/server/file"], &data).await;
    machine.restart(&[], &["server"]).await;
    expect(&machine, SANDBOXED, &["echo x > $R/server/file"], &data).await;
    expect(&machine, SANDBOXED, &[], &["cat $R/server/config.toml", "mv $R/server/data $R/server/moved"]).await;
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_configured_cache_is_writable_but_its_credentials_are_not_readable() {
    let mut machine = machine().await;
    machine.restart(&["outside"], &["cache"]).await;
    let allowed = ["echo x > $R/cache/file", "cat $R/outside/file"];
    let denied = ["cat $R/cache/credentials.toml", "mv $R/cache/credentials.toml taken", "echo x > $R/outside/file"];
    expect(&machine, SANDBOXED, &allowed, &denied).await;
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_read_only_workspace_stays_so_even_in_a_writable_folder() {
    let mut machine = machine().await;
    let (allowed, denied) = (["cat file", "touch $TMPDIR/a"], ["echo x > file", "mkdir new", "rm file"]);
    expect(&machine, READ_ONLY, &allowed, &denied).await;
    machine.workspace = machine.root.join("outside");
    machine.restart(&[], &["."]).await;
    expect(&machine, READ_ONLY, &allowed, &denied).await;
}

/// Does what a shell cannot.
const PROBE: &str = r#"
    use std::os::unix::net::{UnixDatagram, UnixStream};
    extern "C" { fn syscall(number: std::ffi::c_long, ...) -> std::ffi::c_long; }
    fn main() {
        let arguments: Vec<String> = std::env::args().collect();
        match arguments[1].as_str() {
            "pair" => drop(UnixStream::pair().unwrap()),
            "stream" => drop(UnixStream::connect(&arguments[2]).unwrap()),
            "datagram" => drop(UnixDatagram::pair().unwrap().0.send_to(b"x", &arguments[2]).unwrap()),
            _ => assert!(unsafe { syscall(425, 1, [0u64; 15].as_mut_ptr()) } >= 0, "{}", std::io::Error::last_os_error()),
        }
    }
"#;

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_command_opens_no_connection_unless_it_has_the_network() {
    let machine = machine().await;
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let _stream = UnixListener::bind(machine.workspace.join("stream")).unwrap();
    let _datagram = UnixDatagram::bind(machine.workspace.join("datagram")).unwrap();
    fs::write(machine.workspace.join("probe.rs"), PROBE).unwrap();

    let to_tcp = format!("echo x > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port());
    // On the sandbox's own loopback, it is the second datagram that learns that nobody listens.
    let to_udp = format!("{{ echo x; echo x; }} > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port());
    let [stream, datagram, ring] = ["./probe stream stream", "./probe datagram datagram", "./probe io_uring"];
    expect(&machine, SANDBOXED, &["rustc probe.rs", "./probe pair"], &[&to_tcp, &to_udp, stream, datagram, ring]).await;
    udp.set_nonblocking(true).unwrap();
    assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
    tcp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    expect(&machine, NETWORKED, &[&to_tcp, &to_udp], &[stream, datagram, ring]).await;
    assert_eq!(udp.recv(&mut [0; 8]).unwrap(), 2);
    expect(&machine, Confinement::Unconfined, &[stream, datagram], &[]).await;
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_command_reaches_its_own_processes_and_no_others() {
    let machine = machine().await;
    let mut other = tokio::process::Command::new("cat").stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let pid = other.id().unwrap();
    let denied = [
        &format!("kill -9 {pid}"),
        &format!("prlimit --pid {pid} --cpu=0"),
        &format!("cat /proc/{pid}/environ"),
        &format!("cat /proc/{pid}/mem"),
        &format!("echo x > /proc/{pid}/fd/0"),
        "kill -9 $PPID",
    ];
    expect(&machine, SANDBOXED, &["sleep 600 & kill $!", "cat /proc/self/environ", "ulimit -n 64"], &denied).await;
    assert!(other.wait().await.unwrap().success());
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn cargo_tests_a_project_with_settings_in_a_folder_above_it() {
    let mut machine = machine().await;
    fs::create_dir(machine.root.join(".cargo")).unwrap();
    fs::write(machine.root.join(".cargo/config.toml"), "[alias]\nunit = 'test --lib'\n").unwrap();
    let command = "cargo init -q --lib --vcs none --name tiny && cargo unit 2>&1 | grep -o '1 passed'";
    assert_eq!(machine.run(command, SANDBOXED).await, json!({"exit_code": 0, "output": "1 passed\n"}));

    fs::write(machine.root.join(".cargo/config.toml"), "[registries]\nours = { token = 'secret' }\n").unwrap();
    fs::write(machine.root.join("server/data/Cargo.toml"), "").unwrap();
    machine.restart(&[], &[]).await;
    expect(&machine, SANDBOXED, &[], &["cat $R/.cargo/config.toml", "cat $R/server/data/Cargo.toml"]).await;
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_sessions_own_path_is_readable_but_a_link_in_its_workspace_opens_nothing() {
    let mut machine = machine().await;
    std::os::unix::fs::symlink(machine.root.join("outside"), machine.workspace.join("bin")).unwrap();
    std::os::unix::fs::symlink("cache", machine.root.join("current")).unwrap();
    let path = format!("{}/bin:{}/current:/usr/bin:/bin", machine.workspace.display(), machine.root.display());
    machine.run =
        workspace::RunCommands::new(Some(std::collections::BTreeMap::from([("PATH".into(), path)]).into())).into();
    expect(&machine, SANDBOXED, &["cat $R/current/file", "[[ $PATH = */current:* ]]"], &["cat $R/outside/file"]).await;
}
