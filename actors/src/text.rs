//! Cuts text by characters, the unit that every limit shown to a model is counted in.

pub(crate) fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

pub(crate) fn last_chars(text: &str, count: usize) -> &str {
    text.char_indices().rev().take(count).last().map_or("", |(start, _)| &text[start..])
}

/// The text, or its start and an ellipsis, in at most `count` characters.
pub(crate) fn shortened(text: &str, count: usize) -> String {
    match first_chars(text, count) == text {
        true => text.into(),
        false => format!("{}…", first_chars(text, count.saturating_sub(1)).trim_end()),
    }
}

/// The start of the text as one line.
pub(crate) fn headline(text: &str, count: usize) -> String {
    let start = first_chars(text.trim_start(), 4 * count);
    shortened(&start.split_whitespace().collect::<Vec<_>>().join(" "), count)
}

/// The length to cut texts to so that together they fit `room`. What short ones leave goes to the long ones.
pub(crate) fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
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
