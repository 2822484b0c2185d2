//! Splits C++ into tokens, well enough to find its directives and a few declarations.

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A word, a literal or a single mark of punctuation.
#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub text: &'a [u8],
    pub(crate) start: usize,
    /// Whether only comments and spaces precede it on its line, with continued lines joined.
    pub(super) starts_line: bool,
}

impl Token<'_> {
    pub(crate) fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(super) fn starts_directive(&self) -> bool {
        self.starts_line && self.is("#")
    }

    pub(super) fn is_word(&self) -> bool {
        self.text.iter().all(|&byte| is_in_word(byte))
    }
}

pub(crate) fn tokens(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let (mut start, mut starts_line) = (0, true);
    std::iter::from_fn(move || {
        loop {
            let rest = &text[start..];
            start += match rest {
                [] => return None,
                [b'\\', b'\n', ..] => 2,
                _ if rest.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
                [b'/', b'/', ..] => line_length(rest),
                [b'/', b'*', inside @ ..] => find(inside, b"*/").map_or(rest.len(), |at| at + 4),
                [space, ..] if space.is_ascii_whitespace() => {
                    starts_line |= *space == b'\n';
                    1
                }
                _ => {
                    let token = Token {
                        text: &rest[..token_length(rest)],
                        start,
                        starts_line: std::mem::take(&mut starts_line),
                    };
                    start = token.end();
                    return Some(token);
                }
            };
        }
    })
}

pub(super) fn lines<'a, 'b>(all: &'b [Token<'a>]) -> impl Iterator<Item = &'b [Token<'a>]> {
    all.chunk_by(|_, next| !next.starts_line)
}

/// The tokens on one line, with a space wherever the text has anything between two.
pub(super) fn spelled(all: &[Token]) -> String {
    let mut text = String::new();
    for (at, token) in all.iter().enumerate() {
        if at > 0 && all[at - 1].end() < token.start {
            text.push(' ');
        }
        text += &String::from_utf8_lossy(token.text);
    }
    text
}

/// If the first token is `open`, the index of the `close` that matches it.
pub(super) fn closing(all: &[Token], open: &str, close: &str) -> Option<usize> {
    all.first().filter(|first| first.is(open))?;
    let mut depth = 0;
    all.iter().position(|token| {
        depth += i32::from(token.is(open)) - i32::from(token.is(close));
        depth == 0
    })
}

fn token_length(text: &[u8]) -> usize {
    let is_number = text[0].is_ascii_digit();
    let continues = |&&byte: &&u8| is_in_word(byte) || (is_number && byte == b'\'');
    let word = text.iter().take_while(continues).count();
    match text.split_at(word) {
        ([], [b'"' | b'\'', ..]) => literal_length(text),
        ([], _) => 1,
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', inside @ ..]) => {
            raw_string_length(inside).map_or(word, |length| word + 1 + length)
        }
        _ => word,
    }
}

/// A quote that its line does not close, as in `#error don't`, stands alone.
fn literal_length(text: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match text.get(at) {
            None | Some(b'\n') => return 1,
            Some(b'\\') => at += 2,
            Some(&byte) if byte == text[0] => return at + 1,
            Some(_) => at += 1,
        }
    }
}

fn raw_string_length(after_quote: &[u8]) -> Option<usize> {
    let closing = [b")", &after_quote[..find(after_quote, b"(")?], b"\""].concat();
    Some(find(after_quote, &closing)? + closing.len())
}

fn line_length(text: &[u8]) -> usize {
    let end = text
        .windows(2)
        .position(|pair| pair[1] == b'\n' && pair[0] != b'\\');
    end.map_or(text.len(), |at| at + 1)
}

fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    text.windows(wanted.len()).position(|part| part == wanted)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_literals_hide_what_is_in_them() {
        let text =
            "a // b \\\n c\n/* d\n */ # \\\n 1'000 \"e\\\"//\" R\"x(\n#)\")x\" don't\n'\"' /* f";
        let found: Vec<_> = tokens(text.as_bytes())
            .map(|token| (str::from_utf8(token.text).unwrap(), token.starts_line))
            .collect();
        let expected = [
            ("a", true),
            ("#", true),
            ("1'000", false),
            ("\"e\\\"//\"", false),
            ("R\"x(\n#)\")x\"", false),
            ("don", false),
            ("'", false),
            ("t", false),
            ("'\"'", true),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn any_bytes_can_be_split() {
        let mut random = fastrand::Rng::with_seed(4);
        let alphabet = b"R\"'\\/*\n#(1 )\xe9";
        for _ in 0..5000 {
            let pick = |_| alphabet[random.usize(..alphabet.len())];
            let text: Vec<u8> = (0..12).map(pick).collect();
            assert!(tokens(&text).all(|token| !token.text.is_empty()));
        }
    }
}
