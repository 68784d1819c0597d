//! Completes `/commands` and `@files`.

use std::path::PathBuf;

use crate::text;

const MAX_CANDIDATES: usize = 6;
/// Past this many, files are found only once their folder has been typed.
const MAX_FILES: usize = 20_000;

pub struct SlashCommand {
    pub name: &'static str,
    pub arguments: &'static str,
    pub about: &'static str,
}

pub struct Candidate {
    /// Replaces the word before the cursor.
    pub text: String,
    pub about: String,
}

pub struct Completer {
    commands: &'static [SlashCommand],
    workspace: PathBuf,
    /// A folder and the paths in it, kept while one word is being typed.
    listing: Option<(String, Vec<String>)>,
}

/// What a candidate replaces.
pub fn last_word(before_cursor: &str) -> &str {
    before_cursor.rsplit(char::is_whitespace).next().unwrap_or_default()
}

impl Completer {
    pub fn new(commands: &'static [SlashCommand], workspace: PathBuf) -> Self {
        Self { commands, workspace, listing: None }
    }

    pub fn candidates(&mut self, before_cursor: &str) -> Vec<Candidate> {
        let word = last_word(before_cursor);
        if let Some(wanted) = word.strip_prefix('@') {
            return self.files(wanted);
        }
        self.listing = None;
        let Some(start) = word.strip_prefix('/').filter(|_| word == before_cursor) else { return Vec::new() };
        let candidate = |command: &SlashCommand| Candidate {
            text: format!("/{}", command.name),
            about: format!("{:<9} {}", command.arguments, command.about),
        };
        let named = self.commands.iter().filter(|command| command.name.starts_with(&start.to_lowercase()));
        named.take(MAX_CANDIDATES).map(candidate).collect()
    }

    /// Those whose name starts with it come first, and then the shortest.
    fn files(&mut self, wanted: &str) -> Vec<Candidate> {
        let folder = wanted.rsplit_once('/').map(|(folder, _)| folder);
        let folder = folder.filter(|folder| self.workspace.join(folder).is_dir()).unwrap_or_default();
        if self.listing.as_ref().is_none_or(|(listed, _)| listed != folder) {
            let walk = ignore::WalkBuilder::new(self.workspace.join(folder)).require_git(false).build();
            let files =
                walk.flatten().take(MAX_FILES).filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
            let paths = files
                .filter_map(|entry| Some(text::one_line(entry.path().strip_prefix(&self.workspace).ok()?.to_str()?)));
            self.listing = Some((folder.into(), paths.collect()));
        }
        let wanted = wanted.to_lowercase();
        let rank = |path: &String| {
            let lower = path.to_lowercase();
            let starts_name = lower.rsplit('/').next().is_some_and(|name| name.starts_with(&wanted));
            lower.contains(&wanted).then(|| (!starts_name, path.len(), path.clone()))
        };
        let mut found = Vec::from_iter(self.listing.iter().flat_map(|(_, paths)| paths).filter_map(rank));
        found.sort_unstable();
        let candidate =
            |(.., path): (bool, usize, String)| Candidate { text: format!("@{path}"), about: String::new() };
        found.into_iter().take(MAX_CANDIDATES).map(candidate).collect()
    }
}
