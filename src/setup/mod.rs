//! `midcourse setup`: chooses a provider and a model, tries it, and saves the choice.

mod providers;
mod save;

use std::io::{Write, stdin, stdout};
use std::pin::pin;

use actors::{Api, Config, Model, Models, Verdict};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::PossibleValuesParser;
use dialoguer::{Confirm, Input, Password, Select};
use futures::StreamExt;
use url::Url;

use crate::settings::{self, Location};
use crate::{terminal, text};
use providers::{OTHER, Provider};

const MENU_ROWS: usize = 15;

#[derive(clap::Args)]
pub struct Args {
    /// `local` looks for Ollama and llama.cpp on this machine
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(providers::ALL.iter().map(|each| each.name)))]
    provider: Option<String>,
    /// The provider's id of the model [default: ask, or the provider's only one]
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// The provider's URL, up to but not including /chat/completions
    #[arg(long, value_name = "URL", visible_alias = "url")]
    model_url: Option<String>,
    /// The provider's API
    #[arg(long, value_name = "API", visible_alias = "api", ignore_case = true, value_parser = ["chat", "responses", "anthropic"])]
    model_api: Option<String>,
    /// Read the key from standard input [default: MIDCOURSE_MODEL_KEY, or the provider's usual variable]
    #[arg(long)]
    key_stdin: bool,
    #[command(flatten)]
    location: Location,
}

pub async fn setup(args: Args) -> Result<()> {
    let file = settings::file_to_write(&args.location)?;
    save::read(&file)?;
    // Flags that name a provider and a model leave nothing to ask but a key that is missing.
    let asks = terminal::is_available() && !args.key_stdin;
    let provider = choose_provider(&args, asks)?;
    let urls = match &args.model_url {
        Some(url) => vec![url.clone()],
        None if !provider.urls.is_empty() => provider.urls.iter().map(|url| (*url).into()).collect(),
        None if asks => vec![Input::new().with_prompt("Its URL, ending before /chat/completions").interact_text()?],
        None => bail!("Give the provider's URL with --model-url"),
    };
    let urls = urls.iter().map(|url| checked_url(url)).collect::<Result<Vec<_>>>()?;
    let api: Option<Api> =
        args.model_api.as_ref().map(|api| serde_json::from_value(api.to_lowercase().into())).transpose()?;
    let mut model = Model::new("", api.unwrap_or(provider.api), &urls[0]);
    model.key = read_key(&args, provider, asks)?;

    let name = match &args.model {
        Some(name) if urls.len() == 1 => name.trim().into(),
        named => {
            let listed = list_models(&mut model, &urls).await;
            choose_model(named.as_deref(), listed, asks && urls.len() == 1, asks)?
        }
    };
    ensure!(!name.is_empty() && !name.eq_ignore_ascii_case("demo"), "Name one of the provider's models");
    (model.name, model.model_id) = (name.clone(), name);
    try_model(&model).await?;

    let keys_file = save::save(&file, &model)?;
    writeln!(stdout(), "Saved as the default model in {}", file.display())?;
    if let Some(keys_file) = keys_file {
        writeln!(stdout(), "The key is in {}, which only you can read.", keys_file.display())?;
    }
    for name in ["MIDCOURSE_MODEL", "MIDCOURSE_MODEL_URL", "MIDCOURSE_MODEL_API"]
        .into_iter()
        .filter(|name| variable(name).is_some())
    {
        eprintln!("{name} is set in this shell, and overrides the file until you unset it.");
    }
    Ok(writeln!(stdout(), "Now run `midcourse` in a project's folder.")?)
}

fn choose_provider(args: &Args, asks: bool) -> Result<&'static Provider> {
    let all = &providers::ALL;
    match args.provider.as_deref().or(args.model_url.as_ref().map(|_| OTHER)) {
        Some(name) => all.iter().find(|each| each.name.eq_ignore_ascii_case(name)).context("There is no such provider"),
        None if asks => {
            let has_key = all.iter().position(|each| each.key_variable.and_then(variable).is_some());
            let menu = Select::new().with_prompt("Provider").items(all.iter().map(|each| each.label));
            Ok(&all[menu.default(has_key.unwrap_or(0)).interact_opt()?.context("Nothing was saved")?])
        }
        None => bail!("There is no terminal to ask in. Give --provider or --model-url, and --model"),
    }
}

/// A vendor's own variable goes only to that vendor's URL.
fn read_key(args: &Args, provider: &Provider, asks: bool) -> Result<Option<String>> {
    let vendors = provider.key_variable.filter(|_| args.model_url.is_none());
    let found = vendors.into_iter().chain(["MIDCOURSE_MODEL_KEY"]).find_map(|name| Some((name, variable(name)?)));
    let is_named_by_flags = args.model.is_some() && (args.provider.is_some() || args.model_url.is_some());
    let key = match found {
        _ if args.key_stdin => std::io::read_to_string(stdin()).context("Cannot read the key")?,
        Some((_, key)) if !asks || is_named_by_flags => key,
        Some((name, key))
            if Confirm::new().with_prompt(format!("Use the key in {name}?")).default(true).interact()? =>
        {
            key
        }
        _ if asks && provider.key_variable.is_some() => Password::new().with_prompt("Key").interact()?,
        _ if asks && provider.name == OTHER && !is_named_by_flags => {
            Password::new().with_prompt("Key, if it needs one").allow_empty_password(true).interact()?
        }
        _ => String::new(),
    };
    let key = key.trim_start_matches('\u{feff}').trim();
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()),
        "A key is printable ASCII, on one line and with no spaces"
    );
    if let (Some(name), "") = (vendors, key) {
        bail!("{} needs a key. Set {name}, or pipe the key to --key-stdin", provider.label);
    }
    Ok(Some(key.to_owned()).filter(|key| !key.is_empty()))
}

/// Leaves the model with the first URL that lists any.
async fn list_models(model: &mut Model, urls: &[String]) -> Result<Vec<String>> {
    let mut causes = Vec::new();
    for url in urls {
        model.url.clone_from(url);
        match llm::list_models(model).await {
            Ok(listed) if listed.is_empty() => causes.push(format!("{url} has no models.")),
            Ok(listed) => return Ok(listed.into_iter().map(|each| text::one_line(&each.id)).collect()),
            Err(failure) => causes.push(text::one_line(&failure.message)),
        }
    }
    Err(anyhow!(causes.join("\n")).context("The provider's models cannot be listed"))
}

fn choose_model(named: Option<&str>, listed: Result<Vec<String>>, can_type: bool, asks: bool) -> Result<String> {
    match (named, listed) {
        (None, Err(error)) if can_type => {
            eprintln!("{error:#}");
            Ok(Input::<String>::new().with_prompt("The model's id").interact_text()?.trim().into())
        }
        (_, Err(error)) => Err(error),
        (Some(name), _) => Ok(name.trim().into()),
        (None, Ok(mut ids)) if ids.len() == 1 => Ok(ids.remove(0)),
        (None, Ok(mut ids)) if asks => {
            if ids.len() > 3 * MENU_ROWS {
                let prompt = format!("It has {} models. Part of a name, or Enter for all", ids.len());
                let part = Input::<String>::new().with_prompt(prompt).allow_empty(true).interact_text()?;
                let matches = |id: &String| id.to_lowercase().contains(&part.trim().to_lowercase());
                if ids.iter().any(matches) {
                    ids.retain(matches);
                }
            }
            let menu = Select::new().with_prompt("Model").items(&ids).default(0).max_length(MENU_ROWS);
            let chosen = menu.interact_opt()?.context("Nothing was saved")?;
            Ok(ids.swap_remove(chosen))
        }
        (None, Ok(ids)) => bail!("Choose one of its models with --model:\n{}", ids.join("\n")),
    }
}

/// The same call as `doctor` makes.
async fn try_model(model: &Model) -> Result<()> {
    eprintln!("Trying {}…", model.name);
    let config = Config::new(std::env::temp_dir(), Models::new(model.clone(), Vec::new()));
    let finding = pin!(config.check()).next().await.context("The model was not tried")?;
    let detail = text::one_line(&finding.detail);
    ensure!(finding.verdict == Verdict::Fine, "{} did not answer, so nothing was saved. {detail}", model.name);
    Ok(writeln!(stdout(), "{} {detail}.", model.name)?)
}

/// People paste the address of a route as often as that of the API.
fn checked_url(url: &str) -> Result<String> {
    let url = url.trim().trim_end_matches('/');
    let is_http = Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    ensure!(is_http, "The provider's URL must start with http:// or https://");
    Ok(url.trim_end_matches("/chat/completions").into())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
