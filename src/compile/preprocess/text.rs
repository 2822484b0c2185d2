//! Turns text as editors save it into text that every compiler reads alike.

use super::conditionals::Outline;
use super::edits::{Edits, line_ends};
use super::tokens::{BYTE_ORDER_MARK, Token, tokens};

/// A line's number, and what is wrong there.
type Problem = (usize, &'static str);

/// Gives UTF-8 with LF line ends and no byte-order marks. Other bytes are accepted only where
/// their encoding cannot matter.
pub(super) fn normalise(saved: &[u8]) -> Result<Vec<u8>, Problem> {
    if saved.starts_with(b"\xff\xfe") || saved.starts_with(b"\xfe\xff") {
        return Err((1, "the source is UTF-16; save it as UTF-8"));
    }
    let mut text = with_plain_line_ends(saved.strip_prefix(BYTE_ORDER_MARK).unwrap_or(saved));
    drop_marks(&mut text);
    let spaced_in_comments = join_spaced_lines(&mut text);
    let fail = |at, problem| Err((line_ends(&text[..at]) + 1, problem));
    if let Some(at) = text.iter().position(|&byte| byte == 0) {
        return fail(at, "the source contains a NUL byte");
    }
    let is_utf8 = str::from_utf8(&text).is_ok();
    let mut doubtful = spaced_in_comments;
    doubtful.retain(|&at| is_utf8 || text[at - 1].is_ascii());
    if let Some(at) = backslash_that_hides_code(&text, &doubtful) {
        return fail(
            at,
            "this comment ends in a backslash and a space, after which some compilers skip the \
             next line; remove the backslash",
        );
    }
    if is_utf8 {
        return Ok(text);
    }
    if let Some(at) = code_that_is_not_utf8(&text) {
        return fail(
            at,
            "this line has bytes outside a comment that are not UTF-8; save the file as UTF-8",
        );
    }
    if let Some(at) = backslash_that_hides_code(&text, &second_bytes(&text)) {
        return fail(
            at,
            "this comment ends in byte 0x5C, which would join the next line to it, and the file \
             is not UTF-8; save it as UTF-8",
        );
    }
    Ok(String::from_utf8_lossy(&text).into_owned().into_bytes())
}

fn with_plain_line_ends(saved: &[u8]) -> Vec<u8> {
    let lines = saved.split(|&byte| byte == b'\n').flat_map(|line| {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        line.split(|&byte| byte == b'\r')
    });
    let mut text = Vec::with_capacity(saved.len() + 1);
    for line in lines {
        text.extend(line);
        text.push(b'\n');
    }
    text
}

/// Spaces after a backslash continue the line for g++ and clang, but not for NVRTC. Removes them,
/// and returns the places of the backslashes that are in comments.
fn join_spaced_lines(text: &mut Vec<u8>) -> Vec<usize> {
    let (mut joined, mut in_comments) = (Vec::with_capacity(text.len()), Vec::new());
    let mut all = tokens(text).peekable();
    let mut start = 0;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let trimmed = line.trim_ascii_end();
        if trimmed.ends_with(b"\\") && trimmed.len() + 1 < line.len() {
            let at = start + trimmed.len() - 1;
            while all.next_if(|token| token.end() <= at).is_some() {}
            if all.peek().is_none_or(|token| token.start > at) {
                in_comments.push(joined.len() + trimmed.len() - 1);
            }
            joined.extend(trimmed);
            joined.push(b'\n');
        } else {
            joined.extend(line);
        }
        start += line.len();
    }
    drop(all);
    *text = joined;
    in_comments
}

/// Removes the byte-order marks that joining files leaves in the middle. One inside a literal
/// stays.
fn drop_marks(text: &mut Vec<u8>) {
    let is_mark = |&at: &usize| text[at..].starts_with(BYTE_ORDER_MARK);
    let marks = (0..text.len()).filter(|&at| text[at] == BYTE_ORDER_MARK[0]);
    let mut all = tokens(text).peekable();
    let mut edits = Edits::default();
    for at in marks.filter(is_mark) {
        while all.next_if(|token| token.end() <= at).is_some() {}
        if (all.peek()).is_none_or(|token| token.start > at || token.is_word()) {
            edits.replace(at..at + BYTE_ORDER_MARK.len(), " ");
        }
    }
    drop(all);
    edits.apply(text);
}

fn code_that_is_not_utf8(text: &[u8]) -> Option<usize> {
    let outline = Outline::of(text);
    let disabled = Vec::from_iter(outline.disabled());
    outline.tokens.iter().enumerate().find_map(|(at, token)| {
        let valid = str::from_utf8(token.text).err()?.valid_up_to();
        (!disabled.iter().any(|span| span.contains(&at))).then_some(token.start + valid)
    })
}

/// In Shift-JIS, Big5 and GBK, a character's second byte may be that of a backslash. Finds those that
/// end a line.
fn second_bytes(text: &[u8]) -> Vec<usize> {
    (1..text.len())
        .filter(|&at| matches!(text[at - 1..], [0x80..=0xff, b'\\', b'\n', ..]))
        .collect()
}

/// The first of `places` where the code depends on whether the line is continued.
fn backslash_that_hides_code(text: &[u8], places: &[usize]) -> Option<usize> {
    places.first()?;
    let mut other = text.to_vec();
    for &at in places {
        other[at] = b' ';
    }
    let place = |token: Token| (token.start, token.starts_line);
    let mut joined = tokens(text).map(place);
    let (start, _) = (tokens(&other).map(place)).find(|&apart| joined.next() != Some(apart))?;
    places.iter().copied().rfind(|&at| at < start)
}

/// `text`, with its own name and line numbers wherever it is put.
pub(super) fn labelled(name: &str, text: &[u8]) -> Vec<u8> {
    // One more line end, since the last line may end in a backslash.
    [line_directive(name, 1).as_bytes(), text, b"\n"].concat()
}

/// A file that fails to compile, with `problem` at that place.
pub(super) fn failing(name: &str, line: usize, problem: &str) -> Vec<u8> {
    format!("{}#error {problem}\n", line_directive(name, line)).into_bytes()
}

pub(crate) fn line_directive(name: &str, line: usize) -> String {
    let name = name.replace(|c: char| matches!(c, '"' | '\\') || c.is_control(), "_");
    format!("#line {line} \"{name}\"\n")
}

/// The file and line that a compiler would give for the token `at` of a labelled text.
pub(super) fn place_of(text: &[u8], all: &[Token], at: usize) -> (String, usize) {
    let mut earlier = all[..at].array_windows().rev();
    let label = earlier.find_map(|[hash, word, number, name]| {
        let name = name.text.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
        let first: usize = str::from_utf8(number.text).ok()?.parse().ok()?;
        (hash.starts_directive() && word.is("line")).then(|| {
            let below = line_ends(&text[number.start..all[at].start]).saturating_sub(1);
            let name = String::from_utf8_lossy(name).into_owned();
            (name, first.saturating_add(below))
        })
    });
    label.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_encodings_pass_only_where_they_cannot_matter() {
        for (saved, line) in [
            (&b"a;\r// \x95\x5c \r\nb;"[..], 2),
            (b"// \xb3\x5c\n// \xb3\x5c\nb;", 2),
            // Its last three bytes before the backslash happen to be UTF-8.
            (b"// \xa4\xa4 \xe4\xb8\xa5\x5c\nb;", 1),
            (b"a;\nf(\"caf\xe9\");", 2),
            (b"R\"(\n\n\xe9)\"", 3),
            (b"int \x95\x5c\n;", 1),
        ] {
            assert_eq!(normalise(saved).unwrap_err().0, line, "{saved:?}");
        }
        for saved in [
            &b"// \x95\x5c\n// b\nc;"[..],
            b"/* \x95\x5c\n */ c;",
            b"// \x95\x5c\n\nc;",
            b"// caf\xe9 \\\nb\nc;",
            b"#if 0\ncaf\xe9\n#endif\nc;",
            "// 表\\\nb\nc;".as_bytes(),
        ] {
            assert!(normalise(saved).unwrap().ends_with(b"c;\n"), "{saved:?}");
        }
    }

    #[test]
    fn a_mark_stays_only_in_a_literal() {
        let text = normalise("a\u{feff}b\n\u{feff}#c \"\u{feff}\"".as_bytes()).unwrap();
        assert_eq!(text, "a b\n #c \"\u{feff}\"\n".as_bytes());
    }
}
