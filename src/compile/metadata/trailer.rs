//! A list that is appended to a module image: its bytes, their length (8 bytes, little-endian),
//! their CRC-32 (4), and a magic string that says what it is.

pub(crate) fn append(image: &mut Vec<u8>, list: &[u8], magic: &[u8]) {
    image.extend(list);
    image.extend((list.len() as u64).to_le_bytes());
    image.extend(crc32fast::hash(list).to_le_bytes());
    image.extend(magic);
}

/// Splits the bytes before the magic string into the image and the list. None if it is damaged.
pub(crate) fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, checksum) = bytes.split_last_chunk()?;
    let (rest, length) = rest.split_last_chunk()?;
    let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
    let (image, list) = rest.split_at(rest.len().checked_sub(length)?);
    (crc32fast::hash(list) == u32::from_le_bytes(*checksum)).then_some((image, list))
}
