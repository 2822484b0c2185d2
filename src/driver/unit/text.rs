//! Turns text as editors save it into text that every compiler reads alike.

/// Drops a byte-order mark and the CR of each CRLF. Other bytes pass, whatever their encoding.
/// The error is a line number and what is wrong there.
pub(super) fn normalise(saved: &[u8]) -> Result<Vec<u8>, (usize, &'static str)> {
    if saved.starts_with(b"\xff\xfe") || saved.starts_with(b"\xfe\xff") {
        return Err((1, "the source is UTF-16; save it as UTF-8"));
    }
    let saved = saved.strip_prefix(b"\xef\xbb\xbf").unwrap_or(saved);
    let mut text = Vec::with_capacity(saved.len());
    for (index, line) in saved.split(|&byte| byte == b'\n').enumerate() {
        if line.contains(&0) {
            return Err((index + 1, "the source contains a NUL byte"));
        }
        text.extend(line.strip_suffix(b"\r").unwrap_or(line));
        text.push(b'\n');
    }
    Ok(text)
}

/// `text`, with its own name and line numbers wherever it is put.
pub(super) fn labelled(name: &str, text: &[u8]) -> Vec<u8> {
    // One more line end, since the last line may end in a backslash.
    [line_directive(name, 1).as_bytes(), text, b"\n"].concat()
}

pub(in crate::driver) fn line_directive(name: &str, line: usize) -> String {
    let name = name.replace(|c: char| matches!(c, '"' | '\\') || c.is_control(), "_");
    format!("#line {line} \"{name}\"\n")
}
