//! The script speaks English, or Chinese to whoever writes in Chinese.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Language {
    #[default]
    English,
    Chinese,
}

/// A text in English and in Chinese.
pub(super) type Words = [&'static str; 2];

impl Language {
    pub fn of(text: &str) -> Self {
        if text.contains(is_chinese) { Self::Chinese } else { Self::English }
    }

    pub fn pick(self, words: Words) -> &'static str {
        words[self as usize]
    }
}

pub(super) fn is_chinese(character: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&character)
}

/// `format!`, with the English or the Chinese template.
macro_rules! worded {
    ($language:expr, $english:literal, $chinese:literal $(, $value:expr)* $(,)?) => {
        match $language {
            Language::English => format!($english $(, $value)*),
            Language::Chinese => format!($chinese $(, $value)*),
        }
    };
}
pub(super) use worded;
