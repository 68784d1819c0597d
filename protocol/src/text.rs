//! Makes text fit to show: cut by characters, the unit of every limit that a model is told, and without secrets.

pub fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

pub fn last_chars(text: &str, count: usize) -> &str {
    if text.len() <= count {
        return text;
    }
    text.char_indices().rev().take(count).last().map_or("", |(start, _)| &text[start..])
}

/// The text, or its start and an ellipsis, in at most `count` characters.
pub fn shortened(text: &str, count: usize) -> String {
    match first_chars(text, count) == text {
        true => text.into(),
        false => format!("{}…", first_chars(text, count.saturating_sub(1)).trim_end()),
    }
}

/// The start of the text as one line.
pub fn headline(text: &str, count: usize) -> String {
    let start = first_chars(text.trim_start(), 4 * count);
    shortened(&start.split_whitespace().collect::<Vec<_>>().join(" "), count)
}

/// The text, or its start and its end around a note of what is missing, in about `bytes` bytes.
pub fn excerpt(text: &str, bytes: usize) -> String {
    const NOTE_BYTES: usize = 40;
    if text.len() <= bytes {
        return text.into();
    }
    let half = bytes.saturating_sub(NOTE_BYTES) / 2;
    let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    format!("{}\n[… {} bytes are left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

/// The length to cut texts to so that together they fit `room`. What short ones leave goes to the long ones.
pub fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (served, length) in lengths.iter().enumerate() {
        let even = room / (lengths.len() - served);
        if *length > even {
            return even;
        }
        room -= length;
    }
    usize::MAX
}

/// The text with each secret replaced. The longest go first, so that one that holds another leaves nothing behind.
pub fn redacted<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| !secret.is_empty()).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
}

/// How many of these paths a result lists. It gives the count of the rest.
pub fn listed_paths<'a>(paths: impl IntoIterator<Item = &'a String>) -> usize {
    const MAX_PATHS: usize = 200;
    const MAX_BYTES: usize = 8_000;
    let mut bytes = 0;
    let fits = |path: &&String| {
        bytes += path.len();
        bytes <= MAX_BYTES
    };
    paths.into_iter().take(MAX_PATHS).take_while(fits).count()
}
