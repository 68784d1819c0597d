//! The environment of a command: an allow-list, because a secret can have any name.

use std::env;
use std::ffi::OsString;

use super::Variables;

#[rustfmt::skip]
const INHERITED: &[&str] = &[
    // The user and the locale.
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE",
    "LC_MESSAGES", "LC_NUMERIC", "LC_TIME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSH_AUTH_SOCK",
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
    // Where toolchains are, and how they build.
    "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUST_BACKTRACE", "GOROOT", "GOPATH", "GOMODCACHE",
    "JAVA_HOME", "SDKMAN_DIR", "DOTNET_ROOT", "NODE_PATH", "NVM_DIR", "VOLTA_HOME", "FNM_DIR", "PNPM_HOME",
    "BUN_INSTALL", "COREPACK_HOME", "PYENV_ROOT", "PYENV_VERSION", "PYTHONPATH", "PYTHONUSERBASE", "VIRTUAL_ENV",
    "CONDA_PREFIX", "UV_PYTHON_INSTALL_DIR", "RBENV_ROOT", "GEM_HOME", "GEM_PATH", "ASDF_DATA_DIR", "MISE_DATA_DIR",
    "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CPATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH",
    "SDKROOT", "DEVELOPER_DIR", "PLAYWRIGHT_BROWSERS_PATH", "PUPPETEER_CACHE_DIR",
];

/// Variables that name the certificate authorities to trust.
#[rustfmt::skip]
pub(super) const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
    "PIP_CERT", "NIX_SSL_CERT_FILE",
];

/// Inherited in either letter case, unless the address holds a password.
pub(super) const PROXIES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/// Nobody is there to see colours, turn a page or answer a prompt.
const FIXED: [(&str, &str); 5] =
    [("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat"), ("GIT_EDITOR", "true"), ("GIT_TERMINAL_PROMPT", "0")];

pub(super) fn for_commands(variables: &Variables) -> impl Iterator<Item = (OsString, OsString)> {
    let all: Vec<(OsString, OsString)> = match variables {
        Some(own) => own.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        None => env::vars_os().collect(),
    };
    let inherited =
        all.into_iter().filter(|(name, value)| is_inherited(&name.to_string_lossy(), &value.to_string_lossy()));
    inherited.chain(FIXED.map(|(name, value)| (name.into(), value.into())))
}

/// Whether a command may see this variable.
pub fn is_inherited(name: &str, value: &str) -> bool {
    let is_proxy = PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name));
    INHERITED.contains(&name) || CERTIFICATES.contains(&name) || (is_proxy && !value.contains('@'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_listed_variables_without_a_password_are_inherited() {
        for (name, value, expected) in [
            ("PATH", "/bin", true),
            ("https_proxy", "http://proxy.example:3128", true),
            ("HTTPS_PROXY", "http://user:password@proxy.example", false),
            ("MIDCOURSE_TOKEN", "secret", false),
            ("OPENAI_API_KEY", "secret", false),
            ("CARGO_REGISTRY_TOKEN", "secret", false),
            ("ANY_OTHER_NAME", "secret", false),
        ] {
            assert_eq!(super::is_inherited(name, value), expected, "{name}");
        }
    }
}
