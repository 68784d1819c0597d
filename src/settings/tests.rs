//! Settings as data: an environment and a file go in, and a model or a message comes out.

use actors::{Api, Model};

use super::*;

/// `variables` is `NAME=value` pairs between spaces, with `_` standing for the prefix `MIDCOURSE_`.
fn load(flags: Flags, variables: &str, file: &str) -> Result<Settings> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("config.toml");
    std::fs::write(&path, file)?;
    let variables = format!(" _CONFIG={} _DATA_DIR=/data {variables}", path.display()).replace(" _", " MIDCOURSE_");
    let environment = variables.split(' ').filter_map(|pair| pair.split_once('='));
    Settings::read(&flags, environment.map(|(name, value)| (name.into(), value.into())).collect(), None)
}

fn choose(variables: &str, file: &str) -> Result<(Model, Vec<Model>)> {
    let settings = load(Flags::default(), variables, file)?;
    models::choose(&settings.values, &settings.sources)
}

#[test]
fn a_flag_overrides_the_environment_which_overrides_the_file() {
    let file = "listen = 'file'\nlog = 'file'\nmodel = 'file'\n[limits]\nmax_rounds = 1\nmax_inbox = 2";
    let flags = Flags { model: Some("flag".into()), ..Flags::default() };
    let settings = load(flags, "_LISTEN= _LOG=variable _MODEL=variable _MAX_ROUNDS=3 _GRACE_SECS=0.1", file).unwrap();
    let Values { model, limits, .. } = &settings.values;
    assert_eq!((&*settings.listen, &*settings.log, model.as_deref()), ("file", "variable", Some("flag")));
    assert_eq!((limits.max_rounds, limits.max_inbox, limits.grace_secs, limits.max_subagents), (3, 2, 0.1, 16));
}

#[test]
fn text_that_looks_like_a_number_stays_text() {
    let settings = load(Flags::default(), "_TOKEN=007 _MODEL=4.10", "").unwrap();
    assert_eq!((settings.token.as_deref(), settings.values.model.as_deref()), (Some("007"), Some("4.10")));
}

#[test]
fn a_path_in_the_file_is_relative_to_the_file() {
    let settings = load(Flags::default(), "_SANDBOX_WRITE=/a:/b", "[sandbox]\nread = ['sdk']").unwrap();
    let toolbox = settings.runtime_config("/data".into()).unwrap().toolbox;
    let file = PathBuf::from(settings.sources.variable("MIDCOURSE_CONFIG").unwrap().unwrap());
    assert_eq!(toolbox.sandbox_read, [file.with_file_name("sdk")]);
    assert_eq!(toolbox.sandbox_write, ["/a", "/b"].map(PathBuf::from));
}

#[test]
fn a_key_goes_only_to_the_url_it_is_meant_for() {
    const OPENAI: &str = "https://api.openai.com/v1";
    const ANTHROPIC: &str = "https://api.anthropic.com/v1";
    const OTHER: &str = "http://models.test/v1";
    let table = "[models.m]\nurl = 'http://models.test/v1'\nkey_env = 'KEY'";
    for (variables, file, api, url, key) in [
        ("OPENAI_API_KEY=o", "", Api::Responses, OPENAI, Some("o")),
        ("ANTHROPIC_API_KEY=a OPENAI_API_KEY=", "", Api::Anthropic, ANTHROPIC, Some("a")),
        ("OPENAI_API_KEY=o ANTHROPIC_API_KEY=a _MODEL_API=Anthropic", "", Api::Anthropic, ANTHROPIC, Some("a")),
        ("OPENAI_API_KEY=o ANTHROPIC_API_KEY=a _MODEL_API=chat", "", Api::Chat, OPENAI, Some("o")),
        ("_MODEL_API=anthropic _MODEL_KEY=k", "", Api::Anthropic, ANTHROPIC, Some("k")),
        ("OPENAI_API_KEY=o _MODEL_URL=https://api.openai.com/v1/", "", Api::Chat, OPENAI, Some("o")),
        ("OPENAI_API_KEY=o _MODEL_URL=http://api.openai.com/v1", "", Api::Chat, "http://api.openai.com/v1", None),
        ("OPENAI_API_KEY=o _MODEL_URL=http://models.test/v1", "", Api::Chat, OTHER, None),
        ("_MODEL_URL=http://models.test/v1 _MODEL_API=responses _MODEL_KEY=k", "", Api::Responses, OTHER, Some("k")),
        ("OPENAI_API_KEY=o OPENAI_BASE_URL=http://models.test/v1/", "", Api::Responses, OTHER, Some("o")),
        ("OPENAI_API_KEY=o OPENAI_BASE_URL= ANTHROPIC_BASE_URL=no", "", Api::Responses, OPENAI, Some("o")),
        (
            "OPENAI_API_KEY=o OPENAI_BASE_URL=http://models.test _MODEL_URL=https://api.openai.com/v1",
            "",
            Api::Chat,
            OPENAI,
            None,
        ),
        ("ANTHROPIC_API_KEY=a ANTHROPIC_BASE_URL=http://models.test", "", Api::Anthropic, OTHER, Some("a")),
        ("ANTHROPIC_API_KEY=a ANTHROPIC_BASE_URL=http://models.test/v1", "", Api::Anthropic, OTHER, Some("a")),
        ("KEY=k", table, Api::Chat, OTHER, Some("k")),
        ("KEY=k _MODEL_URL=http://else.test", table, Api::Chat, "http://else.test", None),
        (
            "OPENAI_API_KEY=o ANTHROPIC_API_KEY=a",
            "models.m.key_env = 'OPENAI_API_KEY'",
            Api::Responses,
            OPENAI,
            Some("o"),
        ),
    ] {
        let (model, _) = choose(&format!("_MODEL=m {variables}"), file).unwrap();
        assert_eq!((model.api, &*model.url, model.key.as_deref()), (api, url, key), "{variables}");
    }
}

#[test]
fn a_models_texts_lose_stray_spaces_and_its_headers_take_variables() {
    let table = "url = 'http://models.test'\nmodel_id = 'id '\nkey_env = ' KEY'\nheaders.api-key = '${KEY}'";
    let (model, _) = choose("KEY=k", &format!("model = ' m '\n[models.m]\n{table}")).unwrap();
    assert_eq!([&model.name, &model.model_id, &model.key.unwrap(), &model.headers["api-key"]], ["m", "id", "k", "k"]);
}

#[test]
fn the_demo_is_the_default_until_a_model_is_named_and_is_always_there() {
    let table = "[models.local]\nurl = 'http://models.test'";
    for (variables, file, expected) in [
        ("OPENAI_API_KEY=o", "", &["demo"][..]),
        ("", table, &["local", "demo"]),
        ("_MODEL=LOCAL OPENAI_API_KEY=o", table, &["local", "demo"]),
        ("_MODEL=demo", table, &["demo", "local"]),
        ("_MODEL=m OPENAI_API_KEY=o", table, &["m", "local", "demo"]),
    ] {
        let (default, others) = choose(variables, file).unwrap();
        assert_eq!([default].into_iter().chain(others).map(|model| model.name).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_mistake_is_named_with_its_place_and_never_quotes_a_secret() {
    for (variables, file, expected) in [
        ("_MAX_ROUNDS=many", "", "MIDCOURSE_MAX_ROUNDS must be a whole number"),
        ("_MAX_SUBAGENTS=-1", "", "MIDCOURSE_MAX_SUBAGENTS must be a whole number above 0"),
        ("_MAX_MODEL_CALLS=0", "", "MIDCOURSE_MAX_MODEL_CALLS must be a number above 0"),
        ("_GRACE_SECS=30s", "", "MIDCOURSE_GRACE_SECS must be a number"),
        ("_TOKEN=sécret", "", "MIDCOURSE_TOKEN must be printable ASCII"),
        ("_DATABASE_URL=mysql://u:secret@db.test", "", "MIDCOURSE_DATABASE_URL must look like postgres://"),
        ("_DATABASE_URL=postgres://u:1/secret@db.test/m", "", "with special characters percent-encoded"),
        ("_NATS_URL=nats://bus.test", "", "also needs MIDCOURSE_DATABASE_URL"),
        ("_DATABASE_URL=postgres://db.test _NATS_URL=u:secret@bus.test", "", "MIDCOURSE_NATS_URL must look like"),
        ("_CONFIG=/no/such.toml", "", "Cannot read the configuration file /no/such.toml"),
        ("_MODEL=m OPENAI_API_KEY=secret OPENAI_BASE_URL=gateway", "", "OPENAI_BASE_URL must be a URL"),
        ("_MODEL=m", "", "Set MIDCOURSE_MODEL_URL, OPENAI_API_KEY or ANTHROPIC_API_KEY"),
        ("_MODEL=m OPENAI_API_KEY=secret ANTHROPIC_API_KEY=secret", "", "so set MIDCOURSE_MODEL_API"),
        ("_MODEL=m OPENAI_API_KEY=secret _MODEL_API=anthropic", "", "Set ANTHROPIC_API_KEY"),
        ("_MODEL=m _MODEL_KEY=secret _MODEL_API=chat", "", "set MIDCOURSE_MODEL_URL to say where the key goes"),
        ("_MODEL=m _MODEL_URL=localhost:8080", "", "MIDCOURSE_MODEL_URL must be a URL"),
        ("_MODEL=m _MODEL_URL=http://models.test/chat/completions", "", "must end before /chat/completions"),
        ("_MODEL=m _MODEL_URL=http://models.test _MODEL_API=demo", "", "MIDCOURSE_MODEL_API must be chat"),
        ("_MODEL_URL=http://models.test", "", "MIDCOURSE_MODEL_URL is set, but no model is named"),
        ("", "\nlisen = 'x'", "line 2: `lisen` is not a setting. The nearest is `listen`."),
        ("", "[limits]\n\nmax_round = 5", "line 3: `limits.max_round` is not a setting. The nearest is `max_rounds`."),
        ("", "[models.'a.b']\nkeyenv = 'K'", "line 2: `models.a.b.keyenv` is not a setting. The nearest is `key_env`."),
        ("", "max_rounds = 5", "`max_rounds` belongs under [limits]."),
        ("", "[limits]\ngrace_secs = nan", "line 2: `limits.grace_secs` must be a number above 0"),
        ("", "\nmodel_key = ['secret']", "line 2: `model_key` must be text in quotes"),
        ("", "\ntoken = secret", "line 2: not valid TOML"),
        ("", "[models.a]\nkey_env = 'KEY'", "Its key is read from KEY, which is not set"),
        ("", "[models.a]\nkey_env = 'sk-secret'", "`key_env` must be the name of a variable"),
        ("", "log = 'a=b=c'", "line 1: `log` must be a log filter"),
        ("", "[models.a]\ncontext_window = 0", "line 2: `models.a.context_window` must be a whole number above 0"),
        ("", "[models.a]\nprices = { input = -1, output = 2 }", "line 2: `models.a.prices` must be numbers from 0 up"),
        ("", "[models.a]\nheaders.api-key = '${KEY}'", "it needs the variable KEY, which is not set"),
        ("", "[models.a]\napi = 'gemini'", "line 2: `models.a.api` must be one of chat, responses"),
        ("_MODEL=b", "[models.a]\nurl = 'http://models.test'", r#"The model "b" is none of ["a"]"#),
        ("", "[models.a]\n[models.b]", r#"the default model, one of ["a", "b"]"#),
    ] {
        for file in [file.to_owned(), format!("\u{feff}{}", file.replace('\n', "\r\n"))] {
            let message = format!("{:#}", choose(variables, &file).unwrap_err());
            assert!(message.contains(expected) && !message.contains("secret"), "{variables} {file:?}: {message}");
        }
    }
}

#[test]
fn every_limit_is_in_the_manual() {
    for (limit, _) in json!(Limits::default()).as_object().unwrap() {
        assert!(include_str!("../../docs/settings.md").contains(&format!("`{limit}`")), "{limit}");
    }
}
