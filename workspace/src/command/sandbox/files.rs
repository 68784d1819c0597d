//! Turns a policy into Landlock rules.

use std::path::Path;
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};

use super::{Confined, SandboxPolicy, toolchains};

/// The first version that lets a file move between folders, as compilers need.
const OLDEST: ABI = ABI::V2;
/// What a kernel lacks of this version, seccomp makes up for.
const VERSION: ABI = ABI::V6;
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub(super) fn deny_all() -> io::Result<RulesetCreated> {
    required()
        .handle_access(AccessFs::from_all(OLDEST))
        .and_then(|ruleset| {
            ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(AccessFs::from_all(VERSION))
        })
        .and_then(|ruleset| ruleset.scope(Scope::from_all(VERSION)))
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

fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub(super) fn rules(confined: &Confined, workspace: &Path, private: &Path) -> io::Result<RulesetCreated> {
    let read = AccessFs::from_read(VERSION);
    let write = AccessFs::from_all(VERSION) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
    let policy = &confined.policy;
    let mut rules = deny_all()?;

    // Rules only add to each other, so a writable cache must not take in a workspace that is read-only.
    let kept_from_writes =
        confined.read_only.then_some(workspace).into_iter().chain(confined.extra_paths.kept.as_deref());
    for (paths, access, kept) in [(&policy.read, read, Vec::new()), (&policy.write, write, kept_from_writes.collect())]
    {
        let closed: Vec<&Path> = policy.data_dir.as_deref().into_iter().chain(kept).collect();
        for path in paths.iter().filter(|path| !closed.iter().any(|closed| path.starts_with(closed))) {
            allow_around(&mut rules, path, access, &closed, &secrets_below(policy, path))?;
        }
    }
    for file in toolchains::settings_above(workspace) {
        if !policy.data_dir.iter().chain(&policy.secrets).any(|hidden| file.starts_with(hidden)) {
            allow(&mut rules, &file, AccessFs::ReadFile.into())?;
        }
    }
    for device in DEVICES {
        allow(&mut rules, Path::new(device), AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate)?;
    }
    allow(&mut rules, workspace, if confined.read_only { read } else { write })?;
    allow(&mut rules, private, write)?;
    for (paths, access) in [(&confined.extra_paths.read, read), (&confined.extra_paths.write, write)] {
        paths.iter().try_for_each(|path| allow(&mut rules, path, access))?;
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

/// Passes over a path that is missing, or that has a link in it, which could lead to anything.
fn allow(rules: &mut RulesetCreated, path: &Path, mut access: BitFlags<AccessFs>) -> io::Result<()> {
    let Ok(file) = openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS) else {
        return Ok(());
    };
    if FileType::from_raw_mode(fstat(&file)?.st_mode) != FileType::Directory {
        access &= AccessFs::from_file(VERSION);
    }
    if !access.is_empty() {
        rules.add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
    }
    Ok(())
}
