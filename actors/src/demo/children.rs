//! The children's parts. Each searches, reads what the search turned up, and reports what the tools returned.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use llm::Entry;
use serde_json::json;

use super::ScriptedReply;
use super::findings::{Hit, Listing, code, count, excerpt, ranked};
use super::language::{Language, Words, worded};

pub(super) const MAP: Words =
    ["Map this folder: what is in it, and what does it say it is?", "摸清这个目录：里面有什么？它是怎么介绍自己的？"];
pub(super) const OUTLINE: Words =
    ["Outline its main definitions, or its headings if it is prose.", "列出其中的主要定义；如果是文章，就列出标题。"];
pub(super) const LOOSE_ENDS: Words = ["Find the loose ends that its authors left.", "找出作者留下的未了事项。"];
pub(super) const CORRECTION: Words = [
    "Leave the licences. I meant unfinished work: search for TODO and FIXME notes.",
    "别管许可证了。我指的是没做完的工作：请搜索 TODO 和 FIXME 注释。",
];
/// What gives the stray child away.
pub(super) const STRAY_WORD: Words = ["licence", "许可证"];
const FILE: Words = ["file", "个文件"];
const LINE: Words = ["line", "行"];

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
    let texts: Vec<_> = history.iter().map(|entry| entry.text().decode()).collect();
    let (mut task, mut returned) = ("", Vec::new());
    for (entry, text) in history.iter().zip(&texts) {
        match &**entry {
            Entry::User(_) => (task, returned) = (text, Vec::new()),
            Entry::Tool(result) if result.is_error => returned.push(Err(text.as_str())),
            Entry::Tool(_) => returned.push(Ok(text.as_str())),
            Entry::Assistant { .. } => {}
        }
    }
    let language = Language::of(task);
    let is = |words| task.ends_with(language.pick(words));
    let part = match task {
        _ if is(CORRECTION) => notes,
        _ if is(LOOSE_ENDS) => stray,
        _ if is(OUTLINE) => outline,
        _ => map,
    };
    part(&returned, language).unwrap_or_else(|error| {
        ScriptedReply::say(worded!(language, "The search failed: {error}", "搜索失败：{error}"))
    })
}

fn map(returned: &[Returned], language: Language) -> Result<ScriptedReply, String> {
    let Some(listed) = returned.first() else {
        let text = language.pick([
            "I am a script, and my part is to map the folder. First I will list its files.",
            "我是脚本，负责摸清这个目录。先列出其中的文件。",
        ]);
        return Ok(ScriptedReply::say(text).call("glob_search", json!({ "pattern": "**/*", "head_limit": MAX_PATHS })));
    };
    let files = Listing::of((*listed)?);
    let Some(front) = files.lines.iter().min_by_key(|path| front_page_rank(path)) else {
        return Ok(ScriptedReply::say(language.pick([
            "The folder is empty, or holds only files that are ignored.",
            "这个目录是空的，或者只有被忽略的文件。",
        ])));
    };
    let total = files.total(FILE, language);
    let Some(read) = returned.get(1) else {
        let text = worded!(
            language,
            "I found {total}. {} looks like the place to start, so I will read its opening.",
            "找到 {total}。看来应该从 {} 读起，我先读它的开头。",
            code(front)
        );
        return Ok(ScriptedReply::say(text).call("read_file", json!({ "path": front, "limit": 2 * SHOWN })));
    };

    let mut report = worded!(language, "It holds {total}.\n\n", "其中有 {total}。\n\n");
    let folders =
        files.lines.iter().filter_map(|path| path.split_inclusive('/').next().filter(|top| top.ends_with('/')));
    let kinds = files.lines.iter().filter_map(|path| Path::new(path).extension()?.to_str());
    let top = files.lines.iter().filter(|path| !path.contains(['/']) && !path.starts_with('.'));
    let tally = |(name, files): (&str, usize)| format!("{} ({files})", code(name));
    for (label, items) in [
        (language.pick(["Folders", "目录"]), Vec::from_iter(ranked(folders).into_iter().map(tally))),
        (language.pick(["File types", "文件类型"]), Vec::from_iter(ranked(kinds).into_iter().map(tally))),
        (language.pick(["At the top", "顶层文件"]), Vec::from_iter(top.map(|path| code(path)))),
    ] {
        if !items.is_empty() {
            let more = if items.len() > SHOWN {
                worded!(language, " and {} more", "，另有 {} 个", items.len() - SHOWN)
            } else {
                String::new()
            };
            report += &format!("- {label}: {}{more}\n", items[..items.len().min(SHOWN)].join(", "));
        }
    }
    Ok(ScriptedReply::say(worded!(
        language,
        "{report}\n{} begins:\n\n{}",
        "{report}\n{} 的开头：\n\n{}",
        code(front),
        excerpt(*read, SHOWN)
    )))
}

/// A README first, and last a hidden file, which may hold secrets.
fn front_page_rank(path: &str) -> impl Ord {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let hidden = path.split('/').any(|part| part.starts_with('.'));
    let prose = [".md", ".rst", ".txt"].iter().any(|kind| name.ends_with(kind));
    (hidden, path.matches('/').count(), !name.starts_with("readme"), !prose, name.contains("lock"))
}

fn outline(returned: &[Returned], language: Language) -> Result<ScriptedReply, String> {
    let Some(definitions) = returned.first() else {
        let text = language.pick([
            "I am a script, and my part is the outline. I will search for definitions and for headings.",
            "我是脚本，负责列提纲。我来搜索定义和标题。",
        ]);
        let search = |pattern| json!({ "pattern": pattern });
        return Ok(ScriptedReply::say(text)
            .call("grep_search", search(DEFINITION))
            .call("grep_search", search(HEADING)));
    };
    let (found, noun) = match (Listing::of((*definitions)?), returned.get(1)) {
        (none, Some(headings)) if none.lines.is_empty() => (Listing::of((*headings)?), ["heading", "个标题"]),
        (found, _) => (found, ["top-level definition", "个顶层定义"]),
    };
    let hits = found.hits();
    let files = ranked(hits.iter().map(|hit| hit.path));
    let Some((busiest, _)) = files.first() else {
        return Ok(ScriptedReply::say(
            language.pick(["I found no definitions and no headings to outline.", "没有找到可以列出的定义或标题。"]),
        ));
    };
    let Some(read) = returned.get(2) else {
        let text = worded!(
            language,
            "Of those I found, {} has the most. I will read how it begins.",
            "其中 {} 里最多。我来读它的开头。",
            code(busiest)
        );
        return Ok(ScriptedReply::say(text).call("read_file", json!({ "path": busiest, "limit": 2 * SHOWN })));
    };

    let mut report = worded!(
        language,
        "I found {} in {}. The fullest:\n\n",
        "找到 {}，分布在 {}中。最多的是：\n\n",
        found.total(noun, language),
        count(files.len(), FILE, language)
    );
    for (path, total) in files.iter().take(SHOWN / 2) {
        report += &format!("- {} ({total})\n", code(path));
        for hit in hits.iter().filter(|hit| hit.path == *path).take(SHOWN / 2) {
            report += &worded!(
                language,
                "  - line {}: {}\n",
                "  - 第 {} 行：{}\n",
                hit.line,
                code(hit.text.trim_end_matches(['{', ' ']))
            );
        }
    }
    Ok(ScriptedReply::say(worded!(
        language,
        "{report}\n{} begins:\n\n{}",
        "{report}\n{} 的开头：\n\n{}",
        code(busiest),
        excerpt(*read, SHOWN / 2)
    )))
}

fn stray(returned: &[Returned], language: Language) -> Result<ScriptedReply, String> {
    let Some(searched) = returned.first() else {
        let text = language.pick([
            "I am a script, and my part is to misunderstand. Loose ends? That must mean the small print.",
            "我是脚本，负责把任务理解错。未了事项？那一定是指那些小字条款。",
        ]);
        let search = json!({ "pattern": r"\b(licen[cs]e|copyright)\b", "ignore_case": true });
        return Ok(ScriptedReply::say(text).call("grep_search", search));
    };
    let found = Listing::of((*searched)?);
    if returned.len() == 1 {
        let draft = json!({ "path": SCRATCH_FILE, "content": SCRATCH_TEXT });
        return Ok(ScriptedReply::say(
            language
                .pick(["This deserves a document of its own. I will start one.", "这值得单独写一份文档。我这就动笔。"]),
        )
        .call("write_file", draft));
    }
    let text = worded!(
        language,
        "I found {} about a licence or a copyright, and I intend to write a full licence audit. It will open with a \
         short history of the software licence, from the earliest days to the present, and go on to compare every \
         licence with every other licence, clause by clause. A chapter on warranties will follow, then one on whether \
         licence is better spelled with a c or an s, then one on why each licence shouts its last paragraph in \
         capitals. After that I will check the year in every licence header, one file at a time, and propose a licence \
         for the licence audit itself, which will of course need a licence audit of its own.",
        "找到 {}与许可证或版权有关的内容，我打算写一份完整的许可证审计报告。开篇先讲软件许可证从古至今的简史，\
         再把每一种许可证和其他每一种许可证逐条比较。接着用一章讲担保，再用一章讨论为什么每份许可证的最后一段都要用大写字母喊出来。\
         然后我会逐个文件核对许可证声明里的年份，最后为这份许可证审计报告本身拟一份许可证，而它当然也需要一份自己的许可证审计报告。",
        found.total(LINE, language),
    );
    Ok(ScriptedReply { pace: Some(RAMBLING), ..ScriptedReply::say(text) })
}

fn notes(returned: &[Returned], language: Language) -> Result<ScriptedReply, String> {
    let Some(searched) = returned.first() else {
        let text = language.pick([
            "Understood: no more licences. I will search for notes of unfinished work instead.",
            "明白，不再管许可证。我改去搜索标记未完成工作的注释。",
        ]);
        return Ok(ScriptedReply::say(text).call("grep_search", json!({ "pattern": NOTE })));
    };
    let found = Listing::of((*searched)?);
    let hits = found.hits();
    let Some(first) = hits.first() else {
        return Ok(ScriptedReply::say(language.pick([
            "I found no TODO, FIXME, HACK, XXX or TBD note, and no unticked box.",
            "没有找到 TODO、FIXME、HACK、XXX 或 TBD 注释，也没有未勾选的任务框。",
        ])));
    };
    let place = |hit: &Hit| code(&format!("{}:{}", hit.path, hit.line));
    let Some(read) = returned.get(1) else {
        let text = worded!(
            language,
            "The first is at {}. I will read the lines around it.",
            "第一处在 {}。我来读它前后的几行。",
            place(first)
        );
        let services = json!({ "path": first.path, "offset": first.line.saturating_sub(2), "limit": SHOWN / 2 });
        return Ok(ScriptedReply::say(text).call("read_file", services));
    };

    let mut report = worded!(
        language,
        "I found {} with a mark of unfinished work:\n\n",
        "找到 {}带有未完成标记的内容：\n\n",
        found.total(LINE, language)
    );
    for hit in hits.iter().take(SHOWN) {
        report += &format!("- {}: {}\n", place(hit), code(hit.text));
    }
    if hits.len() > SHOWN {
        report += &worded!(language, "- and {} more\n", "- 另有 {} 处\n", hits.len() - SHOWN);
    }
    Ok(ScriptedReply::say(worded!(
        language,
        "{report}\nThe first, in its place:\n\n{}",
        "{report}\n第一处的上下文：\n\n{}",
        excerpt(*read, SHOWN / 2)
    )))
}
