//! Names the way out when a command has failed in a way that the sandbox explains.

use std::path::Path;

#[rustfmt::skip]
const NO_NETWORK: &[&str] = &[
    "could not resolve", "couldn't resolve", "failure in name resolution", "temporary failure resolving",
    "name or service not known", "network is unreachable", "enotfound", "eai_again", "enetunreach", "dns error",
    "no such host", "dial udp", "unknownhostexception", "--offline", "offline mode",
];
const NO_LISTENER: &[&str] = &["connection refused", "econnrefused", "failed to connect", "couldn't connect"];
const DENIED: &[&str] = &["read-only file system", "erofs", "permission denied", "eacces"];
const NOT_PERMITTED: &[&str] = &["operation not permitted", "eperm"];
const NOT_FOUND: &[&str] = &["no such file or directory", "enoent", "cannot find module", "does not exist"];

/// The sandbox in which a command ran.
#[derive(Clone, Copy)]
pub(super) struct Circumstances<'a> {
    pub workspace: &'a Path,
    pub has_namespaces: bool,
    pub network: bool,
    pub read_only: bool,
}

pub(super) fn hint(output: &str, circumstances: Circumstances) -> Option<&'static str> {
    let Circumstances { workspace, has_namespaces, network, read_only } = circumstances;
    let lowercase = output.to_lowercase();
    let says = |phrases: &[&str]| has_any(&lowercase, phrases);
    let about_outside = |phrases: &[&str]| {
        output.lines().any(|line| has_any(&line.to_lowercase(), phrases) && names_path_outside(line, workspace))
    };
    Some(if says(&["no usable sandbox", "without --no-sandbox"]) {
        "A browser cannot make a sandbox of its own within this one. Start it with --no-sandbox."
    } else if !network && says(NO_NETWORK) {
        "The sandbox has no network. Run the command again with `network: true`."
    } else if says(&["docker.sock", "docker daemon", "connect to bus", "connect to your authentication agent"]) {
        "The sandbox reaches no Unix socket that was made outside it. That needs `unsandboxed: true`."
    } else if says(&["kill", "pkill"]) && says(NOT_PERMITTED) {
        "A command can signal only its own processes. End a background command with stop_process."
    } else if !has_namespaces && !network && (says(NOT_PERMITTED) || says(NO_LISTENER)) {
        "This sandbox opens no socket, not even on localhost. Run the command again with `network: true`, or with \
         `unsandboxed: true` if it needs a Unix socket."
    } else if has_namespaces && says(NO_LISTENER) {
        match network {
            false => {
                "The sandbox has its own localhost. Start the server there with `background: true`, or use \
                 `network: true` to reach one outside."
            }
            true => "With `network: true`, localhost is the host's. A server that you started without it is not there.",
        }
    } else if read_only && says(DENIED) {
        "The workspace is read-only for you. Write in $TMPDIR."
    } else if says(&DENIED[..2]) || about_outside(DENIED) {
        "The sandbox writes only in the workspace, $TMPDIR and $HOME, and reads only those, the system and toolchains. \
         Use one of them, or `unsandboxed: true`. The user can allow a folder with the setting sandbox.write or \
         sandbox.read."
    } else if has_namespaces && says(&["no space left on device", "enospc"]) {
        "In the sandbox, /tmp and $HOME share a size limit (max_sandbox_bytes). Delete files there, or use the workspace."
    } else if says(&["file size limit exceeded", "file too large"]) {
        "In the sandbox no file, not even a sparse one, may be larger than the room on the disk (min_free_bytes)."
    } else if has_namespaces && about_outside(NOT_FOUND) {
        "Most folders outside the workspace are absent in the sandbox, and /tmp and $HOME are its own. If the path \
         exists outside, use `unsandboxed: true`, or ask the user to add it to the setting sandbox.read."
    } else {
        return None;
    })
}

/// Only at the start of a word, since `filePermissions` is no `EPERM`.
fn has_any(text: &str, phrases: &[&str]) -> bool {
    let mut places = phrases.iter().flat_map(|phrase| text.match_indices(*phrase));
    places.any(|(place, _)| !text[..place].ends_with(char::is_alphanumeric))
}

/// The first word is passed over, since it is the program that complains.
fn names_path_outside(line: &str, workspace: &Path) -> bool {
    let line = line.replace(&*workspace.to_string_lossy(), ".");
    line.split([' ', '\'', '"', '‘', '`']).skip(1).any(|word| word.starts_with('/') || word.starts_with("../"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_gets_a_hint_only_if_the_sandbox_explains_it() {
        let usual = Circumstances {
            workspace: "/work/my app".as_ref(),
            has_namespaces: true,
            network: false,
            read_only: false,
        };
        let (networked, fallback) =
            (Circumstances { network: true, ..usual }, Circumstances { has_namespaces: false, ..usual });
        for (output, circumstances, expected) in [
            ("curl: (6) Could not resolve host: example.com", usual, Some("`network: true`")),
            ("curl: (6) Could not resolve host: example.com", networked, None),
            ("Error: connect ECONNREFUSED 127.0.0.1:5432", usual, Some("own localhost")),
            ("PermissionError: [Errno 1] Operation not permitted", fallback, Some("no socket")),
            ("/bin/bash: line 1: kill: (7) - Operation not permitted", usual, Some("stop_process")),
            ("touch: cannot touch '/etc/x': Read-only file system", usual, Some("sandbox.write")),
            ("/bin/bash: line 1: /tmp/x: Permission denied", fallback, Some("$TMPDIR")),
            (
                "rm: cannot remove 'a': Read-only file system",
                Circumstances { read_only: true, ..usual },
                Some("for you"),
            ),
            ("cat: ../other/a.txt: No such file or directory", usual, Some("absent")),
            ("cat: '/work/my app/a.txt': No such file or directory", usual, None),
            ("/bin/bash: line 1: ./build.sh: Permission denied", usual, None),
            ("FAILED test_filePermissions", fallback, None),
            ("FAILED tests/test_a.py::test_sum - assert 1 == 2", usual, None),
        ] {
            match (hint(output, circumstances), expected) {
                (Some(hint), Some(expected)) => assert!(hint.contains(expected), "{output}: {hint}"),
                (hint, expected) => assert_eq!(hint, expected, "{output}"),
            }
        }
    }
}
