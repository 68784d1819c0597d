//! Builds the web desktop with npm into `OUT_DIR/desktop`, which the binary embeds. The source tree is only read.

#[path = "workspace/build.rs"]
mod sandbox_probe;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SKIP: &str = "MIDCOURSE_SKIP_DESKTOP";
const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const LOCK: &str = "package-lock.json";
/// All that the build reads in `desktop/`.
const SOURCES: [&str; 7] = ["index.html", "package.json", LOCK, "public", "src", "tsconfig.json", "vite.config.ts"];

fn main() -> Result<(), Box<dyn Error>> {
    sandbox_probe::main();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let embedded = out.join("desktop");
    remove(&embedded)?;

    println!("cargo::rerun-if-env-changed={SKIP}");
    if env::var_os(SKIP).is_some_and(|value| !value.is_empty()) {
        return Ok(stand_in(&embedded, &format!("{SKIP} was set"))?);
    }
    if Command::new(NPM).arg("--version").output().is_err() {
        println!("cargo::rerun-if-env-changed=PATH");
        println!("cargo::warning=npm was not found, so this binary serves the API without the web desktop");
        return Ok(stand_in(&embedded, "npm was not found")?);
    }
    if let Err(error) = build(&out.join("desktop-build"), &embedded) {
        // The runtime needs nothing but Rust, so an old Node.js or a missing network must not fail its build.
        println!("cargo::rerun-if-env-changed=PATH");
        println!("cargo::warning=The web desktop did not build ({error}), so this binary serves the API without it.");
        println!(
            "cargo::warning=It needs Node.js 20.19 or 22.12 and up, and npm's registry. `cargo build -vv` shows more."
        );
        stand_in(&embedded, "npm could not build it")?;
    }
    Ok(())
}

/// Works on a copy, since npm writes beside the sources.
fn build(work: &Path, embedded: &Path) -> io::Result<()> {
    fs::create_dir_all(work)?;
    for name in SOURCES {
        println!("cargo::rerun-if-changed=desktop/{name}");
        remove(&work.join(name))?;
        copy(&Path::new("desktop").join(name), &work.join(name))?;
    }

    let installed = work.join("node_modules/.installed-lock");
    if fs::read(&installed).ok() != Some(fs::read(work.join(LOCK))?) {
        npm(work, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::copy(work.join(LOCK), installed)?;
    }
    npm(work, &["run", "build"])?;
    fs::rename(work.join("dist"), embedded)
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    // Cargo reads this script's standard output as instructions.
    let mut npm = Command::new(NPM);
    let status = npm.args(arguments).current_dir(folder).env("NODE_ENV", "production").stdout(io::stderr()).status()?;
    status.success().then_some(()).ok_or_else(|| io::Error::other(format!("npm {}: {status}", arguments.join(" "))))
}

fn stand_in(embedded: &Path, cause: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed=desktop/missing.html");
    fs::create_dir_all(embedded)?;
    fs::write(embedded.join("index.html"), fs::read_to_string("desktop/missing.html")?.replace("{cause}", cause))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_file() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}

fn remove(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
