//! How a file's text is stored (encoding, byte-order mark and line ends), and how a write keeps to that.

use std::time::{Duration, Instant};

use memchr::memmem;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const REPLACEMENT_CHARACTER: &str = "\u{fffd}";
/// Past it, fewer lines of a file with mixed line ends are recognised as unchanged.
const DIFF_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Utf8,
    /// With a byte-order mark, without which it reads as binary.
    Utf16,
    /// None is guessed.
    Unknown,
}

impl Encoding {
    pub fn of(content: &[u8]) -> Self {
        match content {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Self::Utf16,
            _ if str::from_utf8(content).is_ok() => Self::Utf8,
            _ => Self::Unknown,
        }
    }

    /// Why a write is refused that would put UTF-8 in a file of this encoding.
    pub fn refusal(self) -> String {
        let (what, or_edit) = match self {
            Self::Utf16 => ("UTF-16, not UTF-8", ""),
            _ => ("not UTF-8", " edit_file can change its ASCII parts to other ASCII."),
        };
        format!(
            "the file's encoding is {what}, and this would change or mix encodings.{or_edit} For more, convert the \
             file first, as with iconv."
        )
    }
}

/// A replacement character is what reading another encoding leaves, and the character that it stands for is lost.
pub(super) fn check_replacement_characters(old: &[u8], new: &[u8]) -> Result<(), String> {
    let count = |content| memmem::find_iter(content, REPLACEMENT_CHARACTER).count();
    if count(new) > count(old) {
        return Err(
            "the text has a replacement character (U+FFFD), which stands for bytes that were not UTF-8. Write \
                    the real character. If you mean U+FFFD itself, write it as an escape."
                .into(),
        );
    }
    Ok(())
}

/// `new`, with the byte-order mark and the line ends of `old`.
pub(crate) fn in_format_of(old: &str, new: &str) -> String {
    let (mark, old, new) = match old.strip_prefix(BYTE_ORDER_MARK) {
        Some(old) => (BYTE_ORDER_MARK, old, new.strip_prefix(BYTE_ORDER_MARK).unwrap_or(new)),
        None => ("", old, new),
    };
    let (all, crlf) = (old.matches('\n').count(), old.matches("\r\n").count());
    if all == 0 {
        return [mark, new].concat();
    }
    let (new_lines, mut new_ends) = split_lines(new);
    for end in new_ends.iter_mut().filter(|end| !end.is_empty()) {
        *end = if 2 * crlf > all { "\r\n" } else { "\n" };
    }
    // Where line ends are mixed, a line that stays keeps its own.
    if crlf != 0 && crlf != all {
        let ((old_lines, old_ends), deadline) = (split_lines(old), Some(Instant::now() + DIFF_TIME));
        for op in capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline) {
            let DiffOp::Equal { old_index, new_index, len } = op else { continue };
            for (end, old_end) in new_ends[new_index..][..len].iter_mut().zip(&old_ends[old_index..]) {
                if !end.is_empty() && !old_end.is_empty() {
                    *end = old_end;
                }
            }
        }
    }
    let lines = new_lines.into_iter().zip(new_ends).flat_map(|(line, end)| [line, end]);
    std::iter::once(mark).chain(lines).collect()
}

/// The lines, and what ends each. A last line may end with nothing.
fn split_lines(text: &str) -> (Vec<&str>, Vec<&str>) {
    text.split_inclusive('\n').zip(text.lines()).map(|(whole, line)| whole.split_at(line.len())).unzip()
}
