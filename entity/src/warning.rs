//! What a user is warned of, as a code and values for clients to word, and in English.

use std::io;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Something that a session does without.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Warning {
    #[error("{path} is skipped: {cause}.")]
    FileSkipped { path: String, cause: Cause },
    #[error("{path} is read only up to {limit} files and folders.")]
    FolderCut { path: String, limit: usize },
    #[error("{path} is cut after {bytes} bytes, since all instructions share {limit} KiB.")]
    InstructionsCut { path: String, bytes: usize, limit: usize },
    #[error("{path} has only its first {limit} imports followed.")]
    ImportsCut { path: String, limit: usize },
    #[error("{path} imports @{import}, which is not read: {cause}.")]
    ImportSkipped { path: String, import: String, cause: Cause },
    #[error(
        "Instructions and agent files above the executor's root, {root}, are not read. To use them, give it the \
         repository's root, {top}."
    )]
    AboveRoot { root: String, top: String },
    #[error(
        "The executor could not read the project, so its agent files are not used, and of its instructions only the \
         workspace's AGENTS.md or CLAUDE.md. It may be of an older release."
    )]
    OldExecutor,
    #[error("The executor did not send the project's instructions and agent files within {seconds} s.")]
    SlowExecutor { seconds: u64 },
    #[error(
        "The model `{model}` is not configured, so these agent types use their parent's: {}. Configure it, or choose \
         another under [agent_models].",
        .types.join(", ")
    )]
    UnknownModel { model: String, types: Vec<String> },
    #[error(
        "The server has restarted, and waits for a client to bring its key and settings for the model {model}. Run \
         `midcourse sessions` in a terminal that has them."
    )]
    AwaitedModel { model: String },
    #[error("This session lacks tools of the MCP server {server}: {cause}")]
    McpToolsMissing { server: String, cause: Cause },
    #[error("The instructions of the MCP server {server} are cut after {limit} characters.")]
    McpInstructionsCut { server: String, limit: usize },
    #[error("{more} more warnings about this project are in the server's log.")]
    More { more: usize },
}

impl Warning {
    /// In English. A file's name and content are not to be trusted with a terminal.
    pub fn text(&self) -> String {
        self.to_string().replace(char::is_control, " ")
    }
}

/// Why a file or an MCP server is not used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Cause {
    /// In the words of the system, or of an MCP server.
    #[error("{text}")]
    Quoted { text: String },
    /// Its links lead outside the project, or go round in a circle.
    #[error("{text}")]
    BadLink { text: String },
    #[error("line {line} is not UTF-8 text")]
    NotUtf8 { line: usize },
    #[error("it is larger than {limit} KiB")]
    FileTooLarge { limit: usize },
    #[error("the agent files are over {limit} MiB")]
    FilesTooLarge { limit: usize },
    #[error("at most {limit} files of instructions are read")]
    TooManyFiles { limit: usize },
    #[error("it is more than {limit} imports deep")]
    TooDeep { limit: usize },
    #[error("there is no such file")]
    NoSuchFile,
    #[error("it is outside the project")]
    OutsideProject,

    #[error("it does not start with front matter between two lines of `---`")]
    NoFrontMatter,
    #[error("its front matter has no closing line of `---`")]
    UnclosedFrontMatter,
    #[error("its front matter has a control character, such as a terminal's colour code")]
    ControlCharacter,
    #[error("line {line} is not valid TOML: {text}")]
    BadToml { line: usize, text: String },
    #[error("it sets `{key}` twice")]
    RepeatedKey { key: String },
    #[error("`{key}` is not a string")]
    NotAString { key: String },
    #[error("it has no `developer_instructions`")]
    NoInstructions,
    #[error("its name has a control character, or more than {limit} characters")]
    BadName { limit: usize },
    #[error("another file there has the name `{name}`")]
    NameTaken { name: String },
    #[error("`isolation` is `{value}`, and can only be `worktree`")]
    BadIsolation { value: String },
    #[error("`maxTurns` is `{value}`, not a whole number above 0")]
    BadMaxTurns { value: String },
    #[error("`sandbox_mode` is `{value}`, which Codex does not have")]
    BadSandboxMode { value: String },
    #[error("tools must be given as a list, or as names with commas between them")]
    ToolsNotAList,
    #[error("a list of tools has a `(` that is not closed")]
    UnclosedBracket,
    #[error("`{word}` in a list of tools must stand alone. `disallowedTools` takes tools away")]
    AllNotAlone { word: String },
    #[error("it limits {tool} by a pattern in brackets, which can be enforced only for Bash")]
    UnenforceablePattern { tool: String },

    /// The server's entry in the settings is faulty, or needs a variable that is not set.
    #[error("{text}")]
    BadSettings { text: String },
    #[error("it cannot start in {folder}: {text}")]
    CannotStart { folder: String, text: String },
    #[error("{program} cannot be run: {text}")]
    CannotRun { program: String, text: String },
    /// `text` is the end of its standard error.
    #[error("{}", format!("{text} It exited with code {status}.").trim_start())]
    Exited { text: String, status: i32 },
    #[error("it did not start within {seconds} s (mcp_start_secs)")]
    SlowStart { seconds: f64 },
    #[error("it did not list its tools within {seconds} s (mcp_start_secs)")]
    SlowListing { seconds: f64 },
    #[error("it stopped answering as an MCP server does")]
    StoppedAnswering,
    #[error("the connection closed")]
    ConnectionClosed,
    #[error("it wants a valid Authorization header (HTTP 401)")]
    Unauthorized,
    #[error("a session has at most {limit} MCP tools (max_mcp_tools)")]
    TooManyTools { limit: usize },
    #[error("{tool} takes over {limit} KiB to describe")]
    ToolTooLarge { tool: String, limit: usize },
}

impl Cause {
    pub fn quoted(text: impl ToString) -> Self {
        Self::Quoted { text: text.to_string() }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::quoted)
    }
}
