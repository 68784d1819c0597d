//! Writes the chosen model into the configuration file, and its key into a private file beside it.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use actors::Model;
use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, value};
use url::{Position, Url};

use crate::settings::{KEYS_FILE, SAVED_KEY_PREFIX, read_toml};

/// Makes it the default, and leaves the rest of the file as it is. Returns where the key is, if there is one.
pub fn save(file: &Path, model: &Model) -> Result<Option<PathBuf>> {
    let mut document = read(file)?;
    // These would redirect the new default model, or give it another provider's key.
    for key in ["model_url", "model_api", "model_key"] {
        document.remove(key);
    }
    document["model"] = value(&model.name);
    let mut models = Table::new();
    models.set_implicit(true);
    let models = document.entry("models").or_insert(Item::Table(models)).as_table_like_mut();
    let entry = models.context("`models` must be a table")?.entry(&model.name).or_insert(toml_edit::table());
    let table = entry.as_table_like_mut().with_context(|| format!("`models.{}` must be a table", model.name))?;
    table.insert("url", value(&model.url));
    table.insert("api", value(serde_json::json!(model.api).as_str().unwrap_or_default()));
    table.remove("model_id");
    table.remove("key_env");

    let keys_file = file.with_file_name(KEYS_FILE);
    if let Some(key) = &model.key {
        let (variable, mut keys) = (key_name(&model.url)?, read(&keys_file)?);
        keys[&variable] = value(key);
        table.insert("key_env", value(variable));
        write(&keys_file, &keys, 0o600)?;
    }
    write(file, &document, file.metadata().map_or(0o600, |old| old.mode()))?;
    Ok(model.key.as_ref().map(|_| keys_file))
}

/// One for each host, so that its models share a key.
fn key_name(url: &str) -> Result<String> {
    let host = Url::parse(url)?[Position::BeforeHost..Position::AfterPort].to_uppercase();
    Ok(format!("{SAVED_KEY_PREFIX}{}", host.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")))
}

pub fn read(file: &Path) -> Result<DocumentMut> {
    Ok(if file.exists() { read_toml(file)?.into_mut() } else { DocumentMut::new() })
}

/// Whole or not at all, and through a link.
fn write(file: &Path, document: &DocumentMut, mode: u32) -> Result<()> {
    let write = || {
        let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        DirBuilder::new().recursive(true).mode(0o700).create(file.with_file_name(""))?;
        let draft = file.with_added_extension(std::process::id().to_string());
        let mut open = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
        open.write_all(document.to_string().as_bytes())?;
        open.sync_all()?;
        fs::rename(draft, file)
    };
    write().with_context(|| format!("Cannot write {}", file.display()))
}
