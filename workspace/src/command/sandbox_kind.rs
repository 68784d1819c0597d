//! Which sandbox this machine gives, and what the model is told that it allows.

/// The sandbox that commands get on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SandboxKind {
    /// Each run has namespaces of its own, inside Landlock and seccomp.
    Namespaces,
    /// Landlock and seccomp alone. `why` says why there are no namespaces.
    Landlock {
        why: String,
    },
    Missing {
        why: String,
    },
}

impl SandboxKind {
    /// What the system prompt says of commands, where they are sandboxed if they can be.
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Namespaces => {
                "Commands run in a sandbox, and write in the workspace, and in a private /tmp and $HOME that last \
                 until you finish and that the file tools cannot see. System folders and toolchains are read-only, \
                 and other folders are absent. The sandbox has its own localhost, so servers and tests need no \
                 approval, and a command reaches a server that you started in the background. The internet and the \
                 host's own services need `network: true`."
            }
            Self::Landlock { .. } => {
                "Commands run in a sandbox, and write in the workspace, and in a private $TMPDIR and $HOME that last \
                 until you finish. They read system folders and toolchains, and no other folder. Every connection \
                 and every server, on localhost too, needs `network: true`. /tmp, /dev/shm (so Python's \
                 multiprocessing), Unix sockets and pseudo-terminals (so browsers) need `unsandboxed: true`."
            }
            Self::Missing { .. } => {
                "Commands run with no sandbox, since this machine has none, so each needs the user's approval."
            }
        }
    }
}
