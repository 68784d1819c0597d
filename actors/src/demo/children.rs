//! The children's parts. Each searches, reads what the search turned up, and reports what the tools returned.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use llm::Entry;
use serde_json::json;

use super::ScriptedReply;
use super::findings::{Hit, Listing, code, count, excerpt, ranked};

pub(super) const MAP: &str = "Map this folder: what is in it, and what does it say it is?";
pub(super) const OUTLINE: &str = "Outline its main definitions, or its headings if it is prose.";
pub(super) const LOOSE_ENDS: &str = "Find the loose ends that its authors left.";
pub(super) const CORRECTION: &str = "Leave the licences. I meant unfinished work: search for TODO and FIXME notes.";
/// What gives the stray child away.
pub(super) const STRAY_WORD: &str = "licence";

/// The only file that the demo writes. Its rewind takes it away again.
const SCRATCH_FILE: &str = "midcourse-demo-scratch.md";
const SCRATCH_TEXT: &str =
    "# Licence audit\n\nWritten by Midcourse's scripted demo, to be taken back. Delete it if it is still here.\n";

/// Slow enough that the stray child is still talking when it is corrected.
const RAMBLING: Duration = Duration::from_millis(110);
const MAX_PATHS: usize = 2000;
const SHOWN: usize = 6;
const DEFINITION: &str = concat!(
    r"^(pub |export |default |public |static |async |abstract |final )*",
    r"(fn|def|func|function|class|struct|enum|trait|interface|type|module|object|CREATE TABLE) +[\w(]",
    r"|^[A-Za-z_][\w *]*\(.*\) *\{$",
);
const HEADING: &str = r"^(#{1,3} |={1,3} |\\(sub)?section|(?i:chapter) )\S*\w";
/// A mark that starts a line or a comment, or has a colon after it, and an unticked box. A mere mention is none.
const NOTE: &str = r"(^|[#/*;%\[-])\s*(TODO|FIXME|HACK|XXX|TBD)\b|\b(TODO|FIXME|TBD):|^\s*[-*] \[ \] ";

/// A tool's text, or its error.
type Returned<'a> = Result<&'a str, &'a str>;

pub(super) fn reply(history: &[Arc<Entry>]) -> ScriptedReply {
    let (mut task, mut returned) = ("", Vec::new());
    for entry in history {
        match &**entry {
            Entry::User(content) => (task, returned) = (&content.text, Vec::new()),
            Entry::Tool(result) if result.is_error => returned.push(Err(result.content.text.as_str())),
            Entry::Tool(result) => returned.push(Ok(result.content.text.as_str())),
            Entry::Assistant { .. } => {}
        }
    }
    let part = match task {
        _ if task.ends_with(CORRECTION) => notes,
        _ if task.ends_with(LOOSE_ENDS) => stray,
        _ if task.ends_with(OUTLINE) => outline,
        _ => map,
    };
    part(&returned).unwrap_or_else(|error| ScriptedReply::say(format!("The search failed: {error}")))
}

fn map(returned: &[Returned]) -> Result<ScriptedReply, String> {
    let Some(listed) = returned.first() else {
        let text = "I am a script, and my part is to map the folder. First I will list its files.";
        return Ok(ScriptedReply::say(text).call("glob_search", json!({ "pattern": "**/*", "head_limit": MAX_PATHS })));
    };
    let files = Listing::of((*listed)?);
    let Some(front) = files.lines.iter().min_by_key(|path| front_page_rank(path)) else {
        return Ok(ScriptedReply::say("The folder is empty, or holds only files that are ignored."));
    };
    let total = files.total("file");
    let Some(read) = returned.get(1) else {
        let text =
            format!("I found {total}. {} looks like the place to start, so I will read its opening.", code(front));
        return Ok(ScriptedReply::say(text).call("read_file", json!({ "path": front, "limit": 2 * SHOWN })));
    };

    let mut report = format!("It holds {total}.\n\n");
    let folders =
        files.lines.iter().filter_map(|path| path.split_inclusive('/').next().filter(|top| top.ends_with('/')));
    let kinds = files.lines.iter().filter_map(|path| Path::new(path).extension()?.to_str());
    let top = files.lines.iter().filter(|path| !path.contains(['/']) && !path.starts_with('.'));
    let tally = |(name, files): (&str, usize)| format!("{} ({files})", code(name));
    for (label, items) in [
        ("Folders", Vec::from_iter(ranked(folders).into_iter().map(tally))),
        ("File types", Vec::from_iter(ranked(kinds).into_iter().map(tally))),
        ("At the top", Vec::from_iter(top.map(|path| code(path)))),
    ] {
        if !items.is_empty() {
            let more = if items.len() > SHOWN { format!(" and {} more", items.len() - SHOWN) } else { String::new() };
            report += &format!("- {label}: {}{more}\n", items[..items.len().min(SHOWN)].join(", "));
        }
    }
    Ok(ScriptedReply::say(format!("{report}\n{} begins:\n\n{}", code(front), excerpt(*read, SHOWN))))
}

/// A README first, and last a hidden file, which may hold secrets.
fn front_page_rank(path: &str) -> impl Ord {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let hidden = path.split('/').any(|part| part.starts_with('.'));
    let prose = [".md", ".rst", ".txt"].iter().any(|kind| name.ends_with(kind));
    (hidden, path.matches('/').count(), !name.starts_with("readme"), !prose, name.contains("lock"))
}

fn outline(returned: &[Returned]) -> Result<ScriptedReply, String> {
    let Some(definitions) = returned.first() else {
        let text = "I am a script, and my part is the outline. I will search for definitions and for headings.";
        let search = |pattern| json!({ "pattern": pattern });
        return Ok(ScriptedReply::say(text)
            .call("grep_search", search(DEFINITION))
            .call("grep_search", search(HEADING)));
    };
    let (found, noun) = match (Listing::of((*definitions)?), returned.get(1)) {
        (none, Some(headings)) if none.lines.is_empty() => (Listing::of((*headings)?), "heading"),
        (found, _) => (found, "top-level definition"),
    };
    let hits = found.hits();
    let files = ranked(hits.iter().map(|hit| hit.path));
    let Some((busiest, _)) = files.first() else {
        return Ok(ScriptedReply::say("I found no definitions and no headings to outline."));
    };
    let Some(read) = returned.get(2) else {
        let text = format!("Of those I found, {} has the most. I will read how it begins.", code(busiest));
        return Ok(ScriptedReply::say(text).call("read_file", json!({ "path": busiest, "limit": 2 * SHOWN })));
    };

    let mut report = format!("I found {} in {}. The fullest:\n\n", found.total(noun), count(files.len(), "file"));
    for (path, total) in files.iter().take(SHOWN / 2) {
        report += &format!("- {} ({total})\n", code(path));
        for hit in hits.iter().filter(|hit| hit.path == *path).take(SHOWN / 2) {
            report += &format!("  - line {}: {}\n", hit.line, code(hit.text.trim_end_matches(['{', ' '])));
        }
    }
    Ok(ScriptedReply::say(format!("{report}\n{} begins:\n\n{}", code(busiest), excerpt(*read, SHOWN / 2))))
}

fn stray(returned: &[Returned]) -> Result<ScriptedReply, String> {
    let Some(searched) = returned.first() else {
        let text = "I am a script, and my part is to misunderstand. Loose ends? That must mean the small print.";
        let search = json!({ "pattern": r"\b(licen[cs]e|copyright)\b", "ignore_case": true });
        return Ok(ScriptedReply::say(text).call("grep_search", search));
    };
    let found = Listing::of((*searched)?);
    if returned.len() == 1 {
        let draft = json!({ "path": SCRATCH_FILE, "content": SCRATCH_TEXT });
        return Ok(
            ScriptedReply::say("This deserves a document of its own. I will start one.").call("write_file", draft)
        );
    }
    let text = format!(
        "I found {} about a licence or a copyright, and I intend to write a full licence audit. It will open with a \
         short history of the software licence, from the earliest days to the present, and go on to compare every \
         licence with every other licence, clause by clause. A chapter on warranties will follow, then one on whether \
         licence is better spelled with a c or an s, then one on why each licence shouts its last paragraph in \
         capitals. After that I will check the year in every licence header, one file at a time, and propose a licence \
         for the licence audit itself, which will of course need a licence audit of its own.",
        found.total("line"),
    );
    Ok(ScriptedReply { pace: Some(RAMBLING), ..ScriptedReply::say(text) })
}

fn notes(returned: &[Returned]) -> Result<ScriptedReply, String> {
    let Some(searched) = returned.first() else {
        let text = "Understood: no more licences. I will search for notes of unfinished work instead.";
        return Ok(ScriptedReply::say(text).call("grep_search", json!({ "pattern": NOTE })));
    };
    let found = Listing::of((*searched)?);
    let hits = found.hits();
    let Some(first) = hits.first() else {
        return Ok(ScriptedReply::say("I found no TODO, FIXME, HACK, XXX or TBD note, and no unticked box."));
    };
    let place = |hit: &Hit| code(&format!("{}:{}", hit.path, hit.line));
    let Some(read) = returned.get(1) else {
        let text = format!("The first is at {}. I will read the lines around it.", place(first));
        let services = json!({ "path": first.path, "offset": first.line.saturating_sub(2), "limit": SHOWN / 2 });
        return Ok(ScriptedReply::say(text).call("read_file", services));
    };

    let mut report = format!("I found {} with a mark of unfinished work:\n\n", found.total("line"));
    for hit in hits.iter().take(SHOWN) {
        report += &format!("- {}: {}\n", place(hit), code(hit.text));
    }
    if hits.len() > SHOWN {
        report += &format!("- and {} more\n", hits.len() - SHOWN);
    }
    Ok(ScriptedReply::say(format!("{report}\nThe first, in its place:\n\n{}", excerpt(*read, SHOWN / 2))))
}
