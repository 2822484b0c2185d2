//! Splits PTX text into tokens.

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

pub(super) fn starts_like_ptx(bytes: &[u8]) -> bool {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    Tokens(text).next() == Some(".version")
}

/// Words, strings and single punctuation marks, without comments.
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let after = |text: &'a str, end| text.split_once(end).map_or("", |(_, rest)| rest);
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$' | '%');
        loop {
            let text =
                (self.0).trim_start_matches(|c: char| c.is_whitespace() || c == BYTE_ORDER_MARK);
            if let Some(comment) = text.strip_prefix("//") {
                self.0 = comment.trim_start_matches(|c| c != '\n' && c != '\r');
            } else if let Some(comment) = text.strip_prefix("/*") {
                self.0 = after(comment, "*/");
            } else {
                self.0 = match text.chars().next()? {
                    '"' => after(&text[1..], "\""),
                    first if is_in_word(first) => text.trim_start_matches(is_in_word),
                    mark => &text[mark.len_utf8()..],
                };
                return Some(&text[..text.len() - self.0.len()]);
            }
        }
    }
}
