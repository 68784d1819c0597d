//! Reads the MCP servers, from the configuration file and from the `mcpServers` JSON file that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use actors::{McpConfig, McpServer, McpTransport};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::Sources;

/// The `[mcp]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    file: Option<PathBuf>,
    allow: Vec<String>,
    servers: BTreeMap<String, Entry>,
}

/// A server as either file gives it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

/// Other clients add keys of their own to the JSON file.
const JSON_KEYS: [&str; 8] = ["type", "command", "args", "env", "cwd", "url", "headers", "disabled"];

impl Mcp {
    pub fn file(&self, sources: &Sources) -> Result<Option<PathBuf>> {
        self.file.as_ref().map(|file| sources.path("mcp.file", file)).transpose()
    }

    /// A table replaces the JSON file's server of the same name.
    pub fn settle(&self, sources: &Sources) -> Result<McpConfig> {
        let mut entries = BTreeMap::new();
        if let Some(file) = self.file(sources)? {
            let read = read_json(&file).with_context(|| format!("{}: {}", sources.name("mcp.file"), file.display()))?;
            entries.extend(read.map(|(name, entry)| (name, (entry, file.with_file_name("")))));
        }
        for (name, entry) in &self.servers {
            entries.insert(name.trim().into(), (Ok(entry.clone()), sources.path("mcp.servers", ".".as_ref())?));
        }
        entries.retain(|_, (entry, _)| !entry.as_ref().is_ok_and(|entry| entry.disabled));

        let mut config = McpConfig::default();
        config.allow = self.allow.iter().map(|pattern| pattern.trim().to_owned()).collect();
        let forms = "mcp__server__tool, mcp__server or mcp__*";
        ensure!(
            config.allow.iter().all(|name| name.starts_with("mcp__")),
            "{} takes {forms}",
            sources.name("mcp.allow")
        );
        for (name, (entry, folder)) in entries {
            let mut expander = Expander { sources, secrets: Vec::new() };
            let transport = entry.and_then(|entry| entry.transport(&folder, &mut expander));
            let transport = transport.map_err(|error| format!("{error:#}"));
            config.servers.push(Arc::new(McpServer { name, transport, secrets: expander.secrets }));
        }
        Ok(config)
    }
}

fn read_json(file: &Path) -> Result<impl Iterator<Item = (String, Result<Entry>)> + use<>> {
    let text = std::fs::read_to_string(file).context("it cannot be read as UTF-8 text")?;
    let mut json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not valid JSON")?;
    let Some(Value::Object(servers)) = json.get_mut("mcpServers").map(Value::take) else {
        bail!("it has no `mcpServers` object");
    };
    Ok(servers.into_iter().map(|(name, fields)| (name.trim().to_owned(), read_entry(&fields))))
}

fn read_entry(fields: &Value) -> Result<Entry> {
    let mut known = Map::new();
    for (key, value) in fields.as_object().context("its entry is not a JSON object")? {
        let key = key.trim().to_lowercase();
        if JSON_KEYS.contains(&key.as_str()) && !value.is_null() {
            // Each key is tried alone, because serde's message would quote the value and not name the key.
            let alone = Map::from_iter([(key.clone(), value.clone())]);
            let wanted = match key.as_str() {
                "args" => "a list of texts in quotes",
                "env" | "headers" => "an object of texts in quotes",
                "disabled" => "true or false",
                _ => "text in quotes",
            };
            ensure!(Entry::deserialize(&alone).is_ok(), "`{key}` must be {wanted}");
            known.extend(alone);
        }
    }
    Ok(Entry::deserialize(known)?)
}

impl Entry {
    /// A program starts beside the file that names it. In a workspace, an agent could change what it loads.
    fn transport(self, folder: &Path, expander: &mut Expander) -> Result<McpTransport> {
        let kind = self.r#type.map(|kind| kind.trim().to_lowercase().replace(['-', '_'], ""));
        match (kind.as_deref(), self.command, self.url) {
            (None | Some("stdio"), Some(command), None) => Ok(McpTransport::Stdio {
                command: at_home(expander.path(&command)?).to_string_lossy().into_owned(),
                args: expander.arguments(&self.args)?,
                env: expander.table(&self.env)?,
                cwd: folder.join(at_home(expander.path(&self.cwd.unwrap_or_default())?)),
            }),
            (None | Some("http" | "streamablehttp"), None, Some(url)) => {
                let url = Url::parse(&expander.text(&url)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.context("`url` must start with http:// or https://")?;
                expander.secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
                expander.secrets.push(url.to_string());
                Ok(McpTransport::Http { url: url.into(), headers: expander.table(&self.headers)? })
            }
            (None, ..) => bail!("it needs either `command` or `url`"),
            (Some("stdio"), ..) => bail!("a stdio server needs `command`, and no `url`"),
            (Some("http" | "streamablehttp"), ..) => bail!("an HTTP server needs `url`, and no `command`"),
            _ => bail!("`type` must be stdio or http. The older sse transport is not supported"),
        }
    }
}

fn at_home(path: PathBuf) -> PathBuf {
    path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or(path)
}

pub fn expand(text: &str, sources: &Sources) -> Result<String> {
    Expander { sources, secrets: Vec::new() }.text(text.trim())
}

/// Expands `${VAR}` and `${VAR:-default}`, and notes what could be a secret.
struct Expander<'a> {
    sources: &'a Sources,
    secrets: Vec<String>,
}

impl Expander<'_> {
    fn text(&mut self, text: &str) -> Result<String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            let (reference, after) = after.split_once('}').context("a `${` has no closing `}`")?;
            let (name, default) = reference.split_once(":-").map_or((reference, None), |(a, b)| (a, Some(b)));
            let value = self.sources.variable(name.trim())?;
            self.secrets.extend(value.clone());
            let unset = || format!("it needs the variable {}, which is not set", name.trim());
            expanded.extend([before, value.as_deref().or(default).with_context(unset)?]);
            rest = after;
        }
        Ok(expanded + rest)
    }

    /// A path is no secret, and a message about it has to show it.
    fn path(&self, text: &str) -> Result<PathBuf> {
        Ok(expand(text, self.sources)?.into())
    }

    /// A secret is the value of an option such as `--api-key`, or the password in a URL.
    fn arguments(&mut self, arguments: &[String]) -> Result<Vec<String>> {
        let expanded = arguments.iter().map(|argument| self.text(argument)).collect::<Result<Vec<_>>>()?;
        let words: Vec<_> = expanded.iter().flat_map(|argument| argument.splitn(2, '=')).collect();
        let names_one =
            |word: &str| ["key", "token", "secret", "password"].map(|end| word.to_lowercase().ends_with(end));
        self.secrets
            .extend(words.windows(2).filter(|pair| names_one(pair[0]).contains(&true)).map(|pair| pair[1].into()));
        self.secrets.extend(words.iter().filter_map(|word| Some(Url::parse(word).ok()?.password()?.to_owned())));
        Ok(expanded)
    }

    fn table(&mut self, table: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
        let mut expanded = BTreeMap::new();
        for (name, value) in table {
            let value = self.text(value.trim())?;
            // The last word, as in `Bearer KEY`.
            self.secrets.extend(value.split_whitespace().next_back().map(Into::into));
            expanded.insert(name.trim().to_owned(), value);
        }
        Ok(expanded)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Flags, Settings};
    use super::*;

    const NAMES_THE_FILE: &str = "[mcp]\nfile = 'servers.json'";

    /// Each server's name, and how it is reached or why it cannot be.
    fn read(toml: &str, json: &str) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let config = folder.path().join("config.toml");
        std::fs::write(&config, toml)?;
        std::fs::write(folder.path().join("servers.json"), json)?;
        let variables =
            [("MIDCOURSE_CONFIG", config.to_str().unwrap()), ("MIDCOURSE_DATA_DIR", "/data"), ("KEY", "密钥")];
        let settings = Settings::read(&Flags::default(), variables.map(|(a, b)| (a.into(), b.into())).into(), None)?;
        let describe = |server: &Arc<McpServer>| match &server.transport {
            Ok(McpTransport::Stdio { command, args, env, cwd }) => {
                assert_eq!(cwd, folder.path());
                format!("{}: {command} {args:?} {env:?}", server.name)
            }
            Ok(McpTransport::Http { url, headers }) => format!("{}: {url} {headers:?}", server.name),
            other => format!("{}: {}", server.name, other.as_ref().err().unwrap()),
        };
        let servers = settings.values.mcp.settle(&settings.sources)?.servers;
        Ok(servers.iter().map(describe).collect::<Vec<_>>().join("\n"))
    }

    #[test]
    fn a_server_reads_the_same_from_either_file_however_it_is_saved() {
        let entry = r#""args": ["${NONE:-a b}", "-k=${KEY}"], "env": {"K": "${KEY}"}"#;
        let json = format!("{{\n\"mcpServers\": {{\n\"文档\": {{\"command\": \"run\", {entry}}}}}}}\n");
        let toml = "[mcp.servers.'文档']\ncommand = 'run'\nargs = ['${NONE:-a b}', '-k=${KEY}']\nenv.K = '${KEY}'\n";
        for (toml, json) in [
            (toml, ""),
            (&format!("\u{feff}{}", toml.replace('\n', " \r\n")), ""),
            (NAMES_THE_FILE, &json),
            (NAMES_THE_FILE, &format!("\u{feff}{}", json.replace('\n', "\r\n\r\n"))),
            (
                NAMES_THE_FILE,
                &json.replace("\"run\"", "\" run \", \"Type\": \"STDIO\", \"autoApprove\": [], \"url\": null"),
            ),
            (NAMES_THE_FILE, &json.replace("文档", " 文档 ").replace("\"K\": \"${KEY}", "\"K \": \" ${ KEY }")),
        ] {
            assert_eq!(read(toml, json).unwrap(), r#"文档: run ["a b", "-k=密钥"] {"K": "密钥"}"#, "{toml} {json}");
        }
    }

    #[test]
    fn a_faulty_server_carries_its_cause_and_no_value() {
        for (entry, expected) in [
            (
                r#""type": "streamable-http", "url": " http://a/b ", "headers": {"H": "1"}"#,
                r#"s: http://a/b {"H": "1"}"#,
            ),
            (r#""command": "run", "disabled": true"#, ""),
            (r#""command": "${NONE}""#, "s: it needs the variable NONE, which is not set"),
            (r#""command": "${KEY""#, "s: a `${` has no closing `}`"),
            (r#""command": "run", "args": "secret""#, "s: `args` must be a list of texts in quotes"),
            (r#""url": "secret""#, "s: `url` must start with http:// or https://"),
            (
                r#""type": "sse", "url": "http://a""#,
                "s: `type` must be stdio or http. The older sse transport is not supported",
            ),
            ("", "s: it needs either `command` or `url`"),
        ] {
            assert_eq!(read(NAMES_THE_FILE, &format!(r#"{{"mcpServers": {{"s": {{{entry}}}}}}}"#)).unwrap(), expected);
        }
    }

    #[test]
    fn a_secret_among_a_programs_arguments_is_noted() {
        let sources = Sources::gather(&Flags::default(), Default::default(), None).unwrap();
        let mut expander = Expander { sources: &sources, secrets: Vec::new() };
        let arguments = ["main.js", "--api-key=one", "--Token", "two", "-e", "X_SECRET=three", "postgres://u:four@db"];
        expander.arguments(&arguments.map(Into::into)).unwrap();
        assert_eq!(expander.secrets, ["one", "two", "three", "four"]);
    }

    #[test]
    fn a_faulty_file_gets_a_message_that_names_the_cause() {
        for (toml, json, expected) in [
            (NAMES_THE_FILE, "{\n\"mcpServers\": {},\n}", "it is not valid JSON: trailing comma at line 3"),
            (NAMES_THE_FILE, r#"{"servers": {}}"#, "servers.json: it has no `mcpServers` object"),
            ("[mcp]\nfile = 'absent.json'", "", "absent.json: it cannot be read"),
            ("[mcp]\nallow = ['search']", "", "line 2: `mcp.allow` takes mcp__server__tool"),
            (
                "[mcp.servers.s]\ncomand = 'run'",
                "",
                "line 2: `mcp.servers.s.comand` is not a setting. The nearest is `command`",
            ),
        ] {
            let error = format!("{:#}", read(toml, json).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
