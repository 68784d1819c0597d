//! Turns a layout into Landlock rules.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};

use super::layout::DEVICES;
use super::mounts::{TEMPORARY_FOLDERS, TERMINALS};
use super::{Layout, SandboxPolicy};

/// The first version that lets a file move between folders, as compilers need.
const OLDEST: ABI = ABI::V2;
/// What a kernel lacks of this version, seccomp makes up for.
const VERSION: ABI = ABI::V6;

/// With namespaces, the commands of a run may reach each other's abstract sockets, so those are confined elsewhere.
pub(super) fn deny_all(has_namespaces: bool) -> io::Result<RulesetCreated> {
    let scopes = if has_namespaces { Scope::Signal.into() } else { Scope::from_all(VERSION) };
    required()
        .handle_access(AccessFs::from_all(OLDEST))
        .and_then(|ruleset| {
            ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(AccessFs::from_all(VERSION))
        })
        .and_then(|ruleset| ruleset.scope(scopes))
        .and_then(Ruleset::create)
        .map_err(|_| io::Error::other("it needs Linux 5.19 or later, with Landlock enabled"))
}

/// Since Linux 6.2.
pub(super) fn confines_truncation() -> bool {
    required().handle_access(AccessFs::Truncate).is_ok()
}

/// Since Linux 6.12.
pub(super) fn confines_signals() -> bool {
    required().scope(Scope::Signal).is_ok()
}

/// Since Linux 7.1.
pub(super) fn confines_unix_sockets() -> bool {
    required().handle_access(AccessFs::ResolveUnix).is_ok()
}

/// From now on, this process and those below it reach only the Unix sockets that one of them has made.
pub(super) fn close_outside_unix_sockets() -> io::Result<()> {
    let rules = required().handle_access(AccessFs::ResolveUnix | AccessFs::Refer);
    let rules = rules.and_then(|rules| rules.scope(Scope::AbstractUnixSocket)).and_then(Ruleset::create);
    let mut rules = rules.map_err(io::Error::other)?;
    // Any set of rules keeps files from moving between folders, unless it says otherwise.
    allow(&mut rules, Path::new("/"), AccessFs::Refer.into())?;
    enforce(rules)
}

/// For this thread, and for all that it starts.
pub(super) fn enforce(rules: RulesetCreated) -> io::Result<()> {
    let status = rules.restrict_self().map_err(io::Error::other)?;
    if status.ruleset == RulesetStatus::NotEnforced || !status.no_new_privs {
        return Err(io::Error::other("Landlock is not enforced"));
    }
    Ok(())
}

fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub(super) fn rules(layout: &Layout, private: &Path) -> io::Result<RulesetCreated> {
    let read = AccessFs::from_read(VERSION);
    let write = AccessFs::from_all(VERSION) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
    let (policy, spec, has_namespaces) = (&layout.policy, &layout.spec, layout.private_bytes.is_some());
    let mut rules = deny_all(has_namespaces)?;

    // Rules only add to each other, so a writable cache must not take in a workspace that is read-only.
    let kept_from_writes = layout.kept_from_writes().collect();
    for (paths, access, kept) in [(&policy.read, read, Vec::new()), (&policy.write, write, kept_from_writes)] {
        let closed: Vec<&Path> = policy.data_dir.as_deref().into_iter().chain(kept).collect();
        for path in paths.iter().filter(|path| !closed.iter().any(|closed| path.starts_with(closed))) {
            allow_around(&mut rules, path, access, &closed, &secrets_below(policy, path))?;
        }
    }
    for file in layout.settings_above() {
        allow(&mut rules, &file, AccessFs::ReadFile.into())?;
    }
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
    for path in DEVICES {
        allow(&mut rules, Path::new(path), device)?;
    }
    allow(&mut rules, &spec.workspace, if spec.read_only { read } else { write })?;
    allow(&mut rules, private, write)?;
    for path in &spec.extra_paths.read {
        allow_around(&mut rules, path, read, &[], &secrets_below(policy, path))?;
    }
    for path in &spec.extra_paths.write {
        allow(&mut rules, path, write)?;
    }
    if has_namespaces {
        // Only what may be known is there to be listed, and every terminal is the sandbox's own.
        allow(&mut rules, Path::new("/"), AccessFs::ReadDir.into())?;
        for terminal in [TERMINALS, "/dev/tty"] {
            allow(&mut rules, Path::new(terminal), device | AccessFs::IoctlDev)?;
        }
        // A rule holds below the path by which a folder is reached, and these have a second one.
        for (_, name) in TEMPORARY_FOLDERS {
            allow(&mut rules, &private.join(name), write)?;
        }
    }
    Ok(rules)
}

/// A secret that the configuration allows by its own name is not among them.
fn secrets_below<'a>(policy: &'a SandboxPolicy, path: &Path) -> Vec<&'a Path> {
    policy
        .secrets
        .iter()
        .map(AsRef::as_ref)
        .filter(|secret: &&Path| secret.starts_with(path) && *secret != path)
        .collect()
}

/// Landlock has no rule that denies, so a folder with something to hide is allowed entry by entry. The names of
/// `secrets` can be listed; nothing in `closed` can.
fn allow_around(
    rules: &mut RulesetCreated,
    path: &Path,
    access: BitFlags<AccessFs>,
    closed: &[&Path],
    secrets: &[&Path],
) -> io::Result<()> {
    let holds = |hidden: &[&Path]| hidden.iter().any(|hidden| hidden.starts_with(path));
    if closed.contains(&path) || secrets.contains(&path) {
        return Ok(());
    }
    if !holds(closed) {
        if !holds(secrets) {
            return allow(rules, path, access);
        }
        allow(rules, path, AccessFs::ReadDir.into())?;
    }
    let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.try_for_each(|entry| allow_around(rules, &entry.path(), access, closed, secrets))
}

/// Absent for a path that is missing, or that has a link in it, which could lead to anything.
pub(super) fn open_without_links(path: &Path) -> Option<OwnedFd> {
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()
}

fn allow(rules: &mut RulesetCreated, path: &Path, mut access: BitFlags<AccessFs>) -> io::Result<()> {
    let Some(file) = open_without_links(path) else { return Ok(()) };
    if FileType::from_raw_mode(fstat(&file)?.st_mode) != FileType::Directory {
        access &= AccessFs::from_file(VERSION);
    }
    if !access.is_empty() {
        rules.add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
    }
    Ok(())
}
