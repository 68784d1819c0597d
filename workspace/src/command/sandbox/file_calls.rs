//! The system calls that change files: the filter that holds them, and which paths each of them names.

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, O_CREAT, O_NOFOLLOW, O_RDWR, O_TRUNC, O_WRONLY, seccomp_data};
use seccompiler::{BpfProgram, sock_filter};

const WRITING: i32 = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
/// These two are the same on every architecture. libc lacks them on some.
const SYS_FCHMODAT2: i64 = 452;
const SYS_SETXATTRAT: i64 = 463;
/// Nor has it this one on all.
const SYS_RENAMEAT: i64 = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// The calls that are held only if they open for writing, each with the position of its flags.
const OPENS: &[(i64, u32)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// A path as a call gives it.
#[derive(Clone, Copy)]
pub(crate) struct Named {
    /// The descriptor that a relative path starts from.
    pub start: i32,
    /// Where the path is in the caller's memory. None if the call is about the descriptor itself.
    pub address: Option<u64>,
    pub follows_link: bool,
}

pub(crate) enum Effect {
    Changes(Named),
    MakesFolder(Named),
    Renames {
        from: Named,
        to: Named,
        is_exchange: bool,
    },
    /// `openat2`, whose flags are in memory, at this address.
    MayChange(Named, u64),
}

/// Steps of a seccomp filter that hand these calls to its listener. Any other call goes on to the next step.
pub(super) fn filter() -> BpfProgram {
    let step = |code: u32, skip_if_false, k| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, offset);
    let when = |test, value, skip| step(libc::BPF_JMP | test | libc::BPF_K, skip, value);
    let hold = || step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_USER_NOTIF);

    let mut steps = vec![load(0)];
    for number in (0..=SYS_SETXATTRAT).filter(|number| effect(*number, [0; 6]).is_some()) {
        match OPENS.iter().find(|(open, _)| *open == number) {
            Some((_, position)) => {
                // The lower half of the argument, on a little-endian machine.
                let flags = load(std::mem::offset_of!(seccomp_data, args) as u32 + 8 * position);
                let writes = when(libc::BPF_JSET, WRITING.cast_unsigned(), 1);
                steps.extend([when(libc::BPF_JEQ, number as u32, 4), flags, writes, hold(), load(0)]);
            }
            None => steps.extend([when(libc::BPF_JEQ, number as u32, 1), hold()]),
        }
    }
    steps
}

pub(crate) fn writes(flags: u64) -> bool {
    flags as i32 & WRITING != 0
}

/// Absent for a call that changes no file.
pub(crate) fn effect(number: i64, arguments: [u64; 6]) -> Option<Effect> {
    let has = |position: usize, flag: i32| arguments[position] as i32 & flag != 0;
    let path =
        |position: usize, follows_link| Named { start: AT_FDCWD, address: Some(arguments[position]), follows_link };
    let at =
        |position: usize, follows_link| Named { start: arguments[position] as i32, ..path(position + 1, follows_link) };
    let renames = |from, to, is_exchange| Effect::Renames { from, to, is_exchange };
    Some(match number {
        libc::SYS_openat => Effect::Changes(at(0, !has(2, O_NOFOLLOW))),
        libc::SYS_openat2 => Effect::MayChange(at(0, true), arguments[2]),
        libc::SYS_truncate | libc::SYS_setxattr => Effect::Changes(path(0, true)),
        libc::SYS_unlinkat | libc::SYS_mknodat => Effect::Changes(at(0, false)),
        libc::SYS_mkdirat => Effect::MakesFolder(at(0, false)),
        libc::SYS_symlinkat => Effect::Changes(at(1, false)),
        libc::SYS_linkat => Effect::Changes(at(2, false)),
        // `cp` and `install` set a mode by way of the attribute that holds the access control list.
        libc::SYS_fchmod | libc::SYS_fsetxattr => Effect::Changes(Named { address: None, ..at(0, false) }),
        libc::SYS_fchmodat => Effect::Changes(at(0, true)),
        libc::SYS_lsetxattr => Effect::Changes(path(0, false)),
        SYS_SETXATTRAT => Effect::Changes(at(0, !has(2, AT_SYMLINK_NOFOLLOW))),
        SYS_FCHMODAT2 => Effect::Changes(at(0, !has(3, AT_SYMLINK_NOFOLLOW))),
        SYS_RENAMEAT => renames(at(0, false), at(2, false), false),
        libc::SYS_renameat2 => renames(at(0, false), at(2, false), has(4, libc::RENAME_EXCHANGE.cast_signed())),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => Effect::Changes(path(0, !has(1, O_NOFOLLOW))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_creat | libc::SYS_chmod => Effect::Changes(path(0, true)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink | libc::SYS_rmdir | libc::SYS_mknod => Effect::Changes(path(0, false)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir => Effect::MakesFolder(path(0, false)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_symlink | libc::SYS_link => Effect::Changes(path(1, false)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => renames(path(0, false), path(1, false), false),
        _ => return None,
    })
}
