//! Tells a plain command from a line that could run something else too.

/// Words that make a shell treat the rest of the line as a command of its own.
const KEYWORDS: &[&str] = &["time", "coproc", "if", "while", "until", "for", "case", "select", "function", "[["];

/// The words of a line that is one plain command: no chaining, substitution, redirection, comment or assignment.
/// In doubt it is not.
pub fn simple_words(command: &str) -> Option<Vec<String>> {
    let command = command.trim_matches([' ', '\t', '\n']);
    let (mut characters, mut quote) = (command.chars(), None);
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next().filter(|escaped| !escaped.is_control())?,
            (_, '$' | '`') => return None,
            (Some(_), _) | (None, '\t') => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '{' | '}' | '#' | '!') => return None,
            (None, _) if character.is_control() => return None,
            (None, _) => {}
        }
    }
    let words = shlex::split(command)?;
    let program = words.first()?;
    (!program.contains(['=', '*', '?', '[']) && !KEYWORDS.contains(&program.as_str())).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::simple_words;

    #[test]
    fn a_plain_command_gives_its_words() {
        for (command, words) in [
            (" cargo  test\t--lib\n", &["cargo", "test", "--lib"][..]),
            ("git commit -m 'a; $(b) | c'", &["git", "commit", "-m", "a; $(b) | c"]),
            (r#"grep "a|b \" c" d\;e *.rs"#, &["grep", "a|b \" c", "d;e", "*.rs"]),
            ("make CC=clang", &["make", "CC=clang"]),
        ] {
            assert_eq!(simple_words(command).expect(command), words);
        }
    }

    #[test]
    fn a_line_that_could_run_more_is_not_plain() {
        #[rustfmt::skip]
        let lines = [
            "", "a; b", "a && b", "a & b", "a | b", "a\nb", "a\rb", "a \\\n b", "a $(b)", "a `b`", "a \"$(b)\"",
            "a \"`b`\"", "a $B", "a $'\\''; b #'", "a > b", "a < b", "a <(b)", "(a)", "{ a; }", "a {b,c}", "A=1 b",
            "! a", "time a", "a # '\nb #'", "a \\'; b \\'", "a \"'\"; b \"'\"", "a 'b", "/bin/?h",
        ];
        for line in lines {
            assert_eq!(simple_words(line), None, "{line}");
        }
    }
}
