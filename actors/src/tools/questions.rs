//! `ask_user_questions`: its arguments.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::arguments;
use crate::llm::ToolSpec;
use crate::text::headline;
use crate::wire::Question;

const MAX_QUESTIONS: usize = 4;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// One to four questions.
    questions: Vec<Question>,
}

pub(super) fn spec() -> ToolSpec {
    let description = "Asks the user to choose or clarify, and waits for the answers. The user can also answer in \
                       words of their own. Use it only for what you cannot find out or sensibly decide yourself.";
    super::spec("ask_user_questions", description, arguments::schema::<Arguments>())
}

pub(crate) fn parse(text: &str) -> Result<Vec<Question>, String> {
    let Arguments { questions } = arguments::parse(text)?;
    if !(1..=MAX_QUESTIONS).contains(&questions.len()) {
        return Err(format!("`questions` must hold 1 to {MAX_QUESTIONS} questions, not {}.", questions.len()));
    }
    if questions.iter().any(|each| each.question.trim().is_empty()) {
        return Err("Each entry of `questions` needs a `question` that is not empty.".into());
    }
    Ok(questions)
}

pub(super) fn summarize(arguments: &Value) -> String {
    format!("Ask {}", headline(arguments["questions"][0]["question"].as_str().unwrap_or("the user"), 80))
}
