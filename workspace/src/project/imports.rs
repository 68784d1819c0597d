//! Finds the `@path` imports in a Markdown file of instructions.

use pulldown_cmark::{Event, Parser, Tag};

/// What can stand around a path in a sentence, Chinese included.
const OPENING: &str = "([*_\"'“‘";
const CLOSING: &str = ",;)]*\"'”’）！？#";

/// Each path as it is written, in order. Code and comments hold none, and neither does an email address.
pub(crate) fn find(text: &str) -> Vec<String> {
    let (mut prose, mut copied) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        let is_comment = || text[range.clone()].trim_start().starts_with("<!--");
        let is_skipped = match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => is_comment(),
            _ => false,
        };
        if is_skipped && range.start >= copied {
            prose.extend([&text[copied..range.start], " "]);
            copied = range.end;
        }
    }
    prose += &text[copied..];

    // A space in a name is written `\ `. NUL stands in for it, since no text that was read has one.
    let prose = prose.replace("\\ ", "\0");
    let words = prose.split(|each: char| each.is_whitespace() || "：，、。；（".contains(each));
    let paths = words.filter_map(|word| word.trim_start_matches(|each| OPENING.contains(each)).strip_prefix('@'));
    let trimmed = paths.filter_map(|path| path.split(|each| CLOSING.contains(each)).next());
    let trimmed = trimmed.map(|path| path.trim_end_matches(['.', ':', '!', '?']));
    trimmed.filter(|path| !path.is_empty()).map(|path| path.replace('\0', " ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_is_a_path_after_an_at_sign_in_prose() {
        for (text, expected) in [
            ("@a.md\nSee @docs/__b__.md, and (@../c.md#part).", &["a.md", "docs/__b__.md", "../c.md"][..]),
            ("- **@a.md**: rules\n  - @my\\ notes.md.", &["a.md", "my notes.md"]),
            ("参见：@文档/规范.md。另见 @b.md，谢谢", &["文档/规范.md", "b.md"]),
            ("`@a.md` and `` x @b.md `` and me@c.md and @", &[]),
            ("```\n@a.md\n```\n~~~\n@b.md\n~~~\n\n    @c.md\n\n@d.md", &["d.md"]),
            ("<!--\n@a.md\n-->\n\nText <!-- @b.md --> @c.md\n\n<rules>\n@d.md\n</rules>", &["c.md", "d.md"]),
        ] {
            assert_eq!(find(text), expected, "{text}");
        }
    }
}
