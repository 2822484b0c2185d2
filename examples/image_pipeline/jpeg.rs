//! Looks over a JPEG file without decoding it.
//!
//! The decoder loads a whole file to tell its size, and fills in one that is cut off with grey.

use std::io::{self, BufRead, ErrorKind, Seek};

/// Returns the width, the height and the number of components. A file that stops before its end
/// marker gives `UnexpectedEof`. What follows that marker, such as a phone's video, is ignored.
pub fn survey(reader: &mut io::BufReader<impl io::Read + Seek>) -> io::Result<(u32, u32, u8)> {
    let invalid = |why| io::Error::new(ErrorKind::InvalidData, why);
    let mut frame = None;
    loop {
        match next_marker(reader)? {
            0xD9 => return frame.ok_or_else(|| invalid("the JPEG file holds no picture")),
            // An escaped byte of the compressed data, or a marker that has no segment.
            0x00 | 0x01 | 0xD0..=0xD8 => {}
            0xC3 | 0xC5..=0xC7 | 0xC9..=0xCB | 0xCD..=0xCF => {
                return Err(invalid(
                    "lossless, hierarchical and arithmetic JPEG are not supported",
                ));
            }
            0xC0..=0xC2 => {
                let [l0, l1, _precision, h0, h1, w0, w1, components] = bytes(reader)?;
                let number = |high, low| u32::from(u16::from_be_bytes([high, low]));
                frame.get_or_insert((number(w0, w1), number(h0, h1), components));
                reader.seek_relative(i64::from(number(l0, l1).saturating_sub(8)))?;
            }
            // Skipped whole, as it may hold a thumbnail with an end marker of its own.
            _ => {
                let len = u16::from_be_bytes(bytes(reader)?);
                reader.seek_relative(len.saturating_sub(2).into())?;
            }
        }
    }
}

fn next_marker(reader: &mut impl BufRead) -> io::Result<u8> {
    reader.skip_until(0xFF)?;
    loop {
        match bytes(reader)? {
            [0xFF] => {} // padding
            [marker] => return Ok(marker),
        }
    }
}

fn bytes<const N: usize>(reader: &mut impl BufRead) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}
