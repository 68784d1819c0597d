//! The `ask_user_questions` tool, whose calls the user answers.

use protocol::text::headline;
use protocol::wire::Question;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use workspace::tools::{Tool, ToolEffect, arguments};

const MAX_QUESTIONS: usize = 4;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// One to four questions.
    questions: Vec<Question>,
}

pub(super) struct AskUserQuestions;

impl Tool for AskUserQuestions {
    fn name(&self) -> &'static str {
        "ask_user_questions"
    }

    fn description(&self) -> &'static str {
        "Asks the user to choose or clarify, and waits for the answers. The user can also answer in words of their \
         own. Use it only for what you cannot find out or sensibly decide yourself."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Reads
    }

    fn is_wait_or_check(&self) -> bool {
        true
    }

    fn summary(&self, arguments: &Value) -> String {
        format!("Ask {}", headline(arguments["questions"][0]["question"].as_str().unwrap_or("the user"), 80))
    }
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
