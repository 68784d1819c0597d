//! Finds, kills and collects every process below the reaper.

use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

/// Makes this process the parent of every orphan below it, so that neither `setsid` nor a double fork gets away.
/// Only Linux can: elsewhere, the shell's process group is all that is ended.
pub(super) fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        rustix::thread::set_name(c"reaper")?;
        process::set_child_subreaper(Some(process::getpid()))?;
    }
    Ok(())
}

pub(super) struct Descendants {
    shell: Pid,
    status: Option<WaitStatus>,
}

impl Descendants {
    pub fn of(shell: Pid) -> Self {
        Self { shell, status: None }
    }

    pub fn shell_has_exited(&mut self) -> bool {
        self.collect(WaitOptions::NOHANG);
        self.status.is_some()
    }

    pub fn exit_code(&self) -> i32 {
        let code = |status: WaitStatus| status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
        self.status.and_then(code).unwrap_or(-1)
    }

    /// Kills a generation at a time: as each dies, its children become ours. Returns whether none is left.
    pub fn kill_all(&mut self) -> bool {
        let _ = process::kill_process_group(self.shell, Signal::KILL);
        let mut wait = WaitOptions::NOHANG;
        while self.collect(wait) {
            let mut children = children();
            children.extend(self.status.is_none().then_some(self.shell));
            if children.into_iter().filter(|child| kill(*child)).count() == 0 {
                return !self.collect(WaitOptions::NOHANG);
            }
            wait = WaitOptions::empty();
        }
        true
    }

    /// Collects the children that have ended, waiting for the first as `first` says. Returns whether any remain.
    fn collect(&mut self, first: WaitOptions) -> bool {
        let mut options = first;
        loop {
            match process::wait(options) {
                Ok(Some((pid, status))) => {
                    if pid == self.shell {
                        self.status.get_or_insert(status);
                    }
                    options = WaitOptions::NOHANG;
                }
                Ok(None) => return true,
                Err(Errno::INTR) => {}
                Err(_) => return false,
            }
        }
    }
}

/// Kills and collects every process below this one, except these children and what is below them.
pub(super) fn kill_all_but(spared: &[Pid]) {
    loop {
        let killed: Vec<_> = children().into_iter().filter(|child| !spared.contains(child) && kill(*child)).collect();
        if killed.is_empty() {
            return;
        }
        for child in killed {
            let _ = process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}

/// A child's id is ours until it is collected, so this cannot hit a stranger. Its group goes with it, because a signal
/// to a group also catches the processes that are being forked.
fn kill(child: Pid) -> bool {
    if let Some(group) = process::getpgid(Some(child)).ok().filter(|group| *group != process::getpgrp()) {
        let _ = process::kill_process_group(group, Signal::KILL);
    }
    process::kill_process(child, Signal::KILL).is_ok()
}

fn children() -> Vec<Pid> {
    if let Ok(list) = fs::read_to_string("/proc/thread-self/children") {
        return list.split_whitespace().filter_map(parse).collect();
    }
    // That list is an option of the kernel's build. Without it, each process is asked for its parent.
    all_processes()
        .filter(|pid| ProcessAncestry::of(*pid).is_some_and(|its| its.parent == Some(process::getpid())))
        .collect()
}

/// The descendants of a process, as they are at this moment.
pub(super) fn below(ancestor: Pid) -> Vec<Pid> {
    all_processes()
        .filter(|pid| ProcessAncestry::of(*pid).is_some_and(|ancestry| ancestry.descends_from(ancestor)))
        .collect()
}

pub(super) fn all_processes() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| parse(entry.file_name().to_str()?))
}

/// Where a process or a thread stands among the others.
pub(super) struct ProcessAncestry {
    pub parent: Option<Pid>,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the sandbox reads it"))]
    pub group: Option<Pid>,
}

impl ProcessAncestry {
    pub fn of(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let mut ids = stat.rsplit_once(')')?.1.split_whitespace().skip(1).map(parse);
        Some(Self { parent: ids.next()?, group: ids.next()? })
    }

    pub fn descends_from(self, ancestor: Pid) -> bool {
        let mut line = std::iter::successors(Some(self), |ancestry| Self::of(ancestry.parent?));
        line.any(|ancestry| ancestry.parent == Some(ancestor))
    }
}

/// A process that is being collected has 0 for its parent and -1 for its group.
fn parse(pid: &str) -> Option<Pid> {
    Pid::from_raw(pid.parse().ok().filter(|pid| *pid > 0)?)
}
