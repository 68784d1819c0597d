//! The providers that `midcourse setup` knows by name.

use actors::Api;

pub struct Provider {
    /// For `--provider`.
    pub name: &'static str,
    pub label: &'static str,
    /// Tried in turn. Empty if the user has to give one.
    pub urls: &'static [&'static str],
    pub api: Api,
    /// Where its key usually is. Absent if it may do without one.
    pub key_variable: Option<&'static str>,
}

const fn hosted(
    name: &'static str,
    label: &'static str,
    urls: &'static [&'static str],
    api: Api,
    key: &'static str,
) -> Provider {
    Provider { name, label, urls, api, key_variable: Some(key) }
}

pub const OTHER: &str = "other";

pub static ALL: [Provider; 9] = [
    hosted("anthropic", "Anthropic", &["https://api.anthropic.com/v1"], Api::Anthropic, "ANTHROPIC_API_KEY"),
    hosted("openai", "OpenAI", &["https://api.openai.com/v1"], Api::Responses, "OPENAI_API_KEY"),
    hosted(
        "gemini",
        "Google Gemini",
        &["https://generativelanguage.googleapis.com/v1beta/openai"],
        Api::Chat,
        "GEMINI_API_KEY",
    ),
    hosted("openrouter", "OpenRouter", &["https://openrouter.ai/api/v1"], Api::Chat, "OPENROUTER_API_KEY"),
    hosted("deepseek", "DeepSeek", &["https://api.deepseek.com/v1"], Api::Chat, "DEEPSEEK_API_KEY"),
    hosted("groq", "Groq", &["https://api.groq.com/openai/v1"], Api::Chat, "GROQ_API_KEY"),
    hosted("mistral", "Mistral", &["https://api.mistral.ai/v1"], Api::Chat, "MISTRAL_API_KEY"),
    Provider {
        name: "local",
        label: "Ollama or llama.cpp on this machine",
        urls: &["http://127.0.0.1:11434/v1", "http://127.0.0.1:8080/v1"],
        api: Api::Chat,
        key_variable: None,
    },
    Provider { name: OTHER, label: "Another provider, by its URL", urls: &[], api: Api::Chat, key_variable: None },
];
