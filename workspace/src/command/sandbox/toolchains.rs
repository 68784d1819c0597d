//! Finds the toolchains that are installed outside the system's folders.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::policy::{SandboxPolicy, existing};

/// A toolchain's usual folder in a home, and the variable that names it when it is elsewhere.
const TOOLCHAINS: &[(&str, &str)] = &[
    (".cargo", "CARGO_HOME"),
    (".rustup", "RUSTUP_HOME"),
    (".pyenv", "PYENV_ROOT"),
    (".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
    (".nvm", "NVM_DIR"),
    (".volta", "VOLTA_HOME"),
    (".local/share/fnm", "FNM_DIR"),
    (".local/share/pnpm", "PNPM_HOME"),
    (".cache/node/corepack", "COREPACK_HOME"),
    (".bun", "BUN_INSTALL"),
    ("go/pkg/mod", "GOMODCACHE"),
    (".rbenv", "RBENV_ROOT"),
    (".sdkman", "SDKMAN_DIR"),
    (".asdf", "ASDF_DATA_DIR"),
    (".local/share/mise", "MISE_DATA_DIR"),
    (".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"),
    (".cache/puppeteer", "PUPPETEER_CACHE_DIR"),
];

/// Variables that name an installation with no usual place.
const INSTALLATIONS: &[&str] = &["GOROOT", "JAVA_HOME", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "GEM_HOME"];

/// What programs in a `bin` folder need beside it. `share` is where applications keep their users' data too.
const BESIDE_BIN: &[&str] = &["lib", "lib64", "libexec", "include", "pyvenv.cfg", "share/uv/tools", "share/pipx/venvs"];

/// Tools look for these in every folder above a project, and fail on one that they can see but not read.
#[rustfmt::skip]
const PROJECT_SETTINGS: &[&str] = &[
    "Cargo.toml", ".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml", "package.json",
    ".nvmrc", "pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", ".python-version", ".tool-versions", "go.work",
    ".gitignore", ".gitattributes",
];

pub(super) fn allow(policy: &mut SandboxPolicy, variable: &dyn Fn(&str) -> Option<OsString>) {
    let named = |name: &str| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let path: Vec<_> =
        env::split_paths(&variable("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute()).collect();
    // A service often has a home of its own, and runs the toolchains in someone else's.
    let homes: Vec<_> = existing(path.iter().filter_map(|dir| home_of(dir)).chain(named("HOME"))).collect();

    let usual_places = homes.iter().flat_map(|home| TOOLCHAINS.iter().map(|(usual, _)| home.join(usual)));
    let names = INSTALLATIONS.iter().chain(TOOLCHAINS.iter().map(|(_, name)| name));
    for place in names.filter_map(|name| named(name)).chain(usual_places).chain(path.iter().cloned()) {
        policy.add_links_on_the_way(&place);
    }

    let mut folders: Vec<_> = existing(INSTALLATIONS.iter().filter_map(|name| named(name))).collect();
    for (usual, name) in TOOLCHAINS {
        if let Some(folder) = existing(named(name).into_iter().chain(homes.iter().map(|home| home.join(usual)))).next()
        {
            policy.variables.insert((*name).into(), folder.clone());
            folders.push(folder);
        }
    }
    for dir in existing(path) {
        if let Some(prefix) = dir.parent().filter(|_| dir.ends_with("bin")) {
            folders.extend(BESIDE_BIN.iter().map(|name| prefix.join(name)).filter(|path| path.exists()));
        }
        folders.push(dir);
    }
    if let Some(base) = existing(named("PYTHONUSERBASE").or(named("HOME").map(|home| home.join(".local")))).next() {
        folders.push(base.join("lib"));
        policy.variables.insert("PYTHONUSERBASE".into(), base);
    }
    // A stray entry must not open a whole home, or every command's private folder.
    let too_much: Vec<_> = homes.into_iter().chain(existing([env::temp_dir()])).collect();
    policy.read.extend(folders.into_iter().filter(|folder| !too_much.iter().any(|wide| wide.starts_with(folder))));

    if let Some(cargo) = policy.variables.get("CARGO_HOME") {
        // Named ahead, since `cargo login` may run later. Old versions kept the token among the settings.
        policy.secrets.extend(["credentials", "credentials.toml"].map(|name| cargo.join(name)));
        policy
            .secrets
            .extend(existing(["config", "config.toml"].map(|name| cargo.join(name))).filter(|file| has_token(file)));
    }
}

pub(super) fn settings_above(workspace: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = workspace.ancestors().skip(1);
    let files = folders.flat_map(|folder| PROJECT_SETTINGS.iter().map(|name| folder.join(name)));
    files.filter(|file| file.is_file() && !has_token(file))
}

/// The home that holds the toolchain to which an entry of the PATH belongs.
fn home_of(dir: &Path) -> Option<PathBuf> {
    let home = dir.ancestors().find_map(|folder| {
        let (usual, _) = TOOLCHAINS.iter().find(|(usual, _)| folder.ends_with(usual))?;
        folder.ancestors().nth(Path::new(usual).iter().count())
    });
    home.map(Path::to_owned)
}

/// Whether a line of the file sets a key named `token`, as Cargo's registries can.
fn has_token(settings: &Path) -> bool {
    let sets_token = |line: &str| {
        let keys = line.split('=').rev().skip(1);
        !line.starts_with('#')
            && keys.filter_map(|key| key.trim().rsplit([' ', '.', '{', ',']).next()).any(|key| key == "token")
    };
    fs::read_to_string(settings).is_ok_and(|text| text.lines().any(sets_token))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toolchains_on_the_path_are_found_without_opening_their_home() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for folder in ["service", "dev/.cargo/bin", "dev/.rustup", "dev/.ssh", "node/bin", "node/lib", "node/etc"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::write(root.join("dev/.cargo/config.toml"), "[registry]\ntoken = \"secret\"\n").unwrap();
        let path = env::join_paths(["dev/.cargo/bin", "node/bin", "dev", "missing"].map(|dir| root.join(dir))).unwrap();

        let mut policy = SandboxPolicy::default();
        allow(&mut policy, &|name| match name {
            "PATH" => Some(path.clone()),
            "HOME" => Some(root.join("service").into()),
            _ => None,
        });

        let read = ["dev/.cargo", "dev/.cargo/bin", "dev/.rustup", "node/bin", "node/lib"];
        assert_eq!(policy.read, read.map(|folder| root.join(folder)).into());
        assert_eq!(policy.variables["RUSTUP_HOME"], root.join("dev/.rustup"));
        let secrets = ["config.toml", "credentials", "credentials.toml"];
        assert_eq!(policy.secrets, secrets.map(|file| root.join("dev/.cargo").join(file)).into());
    }
}
