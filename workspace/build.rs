//! Sets `no_sandbox` and `no_namespaces` where this machine lacks them, so that the tests that need them show as
//! ignored. Only tests read the two. Under CI neither is set, so there such a test fails.

use std::env;
use std::process::Command;

pub fn main() {
    println!("cargo::rustc-check-cfg=cfg(no_sandbox, no_namespaces)");
    println!("cargo::rerun-if-env-changed=CI");
    if env::var_os("CI").is_some() {
        return;
    }
    if !has_landlock() {
        println!("cargo::rustc-cfg=no_sandbox");
    }
    let tried = Command::new("unshare").args(["-Urmnpf", "--mount-proc", "true"]).output();
    if !has_landlock() || !tried.is_ok_and(|tried| tried.status.success()) {
        println!("cargo::rustc-cfg=no_namespaces");
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only the system call tells")]
fn has_landlock() -> bool {
    use std::ffi::c_long;
    const CREATE_RULESET: c_long = 444;
    const ASK_FOR_VERSION: usize = 1;
    unsafe extern "C" {
        fn syscall(number: c_long, ...) -> c_long;
    }
    // SAFETY: with this flag the call reads no memory.
    unsafe { syscall(CREATE_RULESET, 0_usize, 0_usize, ASK_FOR_VERSION) >= 2 }
}

#[cfg(not(target_os = "linux"))]
fn has_landlock() -> bool {
    false
}
