//! A sequence's text as a row of letters.

/// So many bytes are judged at once.
const CHUNK: usize = 64;
const SPACES: &[u8] = b" \t\r\x0b\x0c";

/// The texts end to end, without white space; where each starts and the last ends; and the signs
/// that occur, of which the commonest of DNA may be left out if T is among them.
pub fn joined_letters(texts: &[&[u8]]) -> (Vec<u8>, Vec<usize>, Vec<u8>) {
    // Sized by the input, as the first sequence of a ragged file says nothing of the others.
    let mut letters = vec![0; texts.iter().map(|text| text.len()).sum()];
    let (mut seen, mut ends, mut end) = ([false; 256], vec![0], 0);
    for text in texts {
        end += copy_letters(text, &mut letters[end..], &mut seen);
        ends.push(end);
    }
    letters.truncate(end);
    let signs = (0..=u8::MAX).filter(|&sign| seen[usize::from(sign)]);
    (letters, ends, signs.collect())
}

/// Copies `text` without its white space, and counts the rest.
///
/// Each is marked as `seen`; but once a T is, the commonest signs of DNA need not be.
fn copy_letters(text: &[u8], letters: &mut [u8], seen: &mut [bool; 256]) -> usize {
    let (mut start, mut length) = (0, 0);
    for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        letters[length..][..end - start].copy_from_slice(&text[start..end]);
        (length, start) = (length + end - start, end + 1);
    }
    let (chunks, rest) = letters[..length].as_chunks::<CHUNK>();
    let mark = |bytes: &[u8], seen: &mut [bool; 256]| {
        bytes
            .iter()
            .for_each(|&byte| seen[usize::from(byte)] = true)
    };
    for chunk in chunks {
        if !((seen[usize::from(b'T')] || seen[usize::from(b't')]) && is_usual(chunk)) {
            mark(chunk, seen);
        }
    }
    mark(rest, seen);
    if SPACES
        .iter()
        .filter(|&&space| std::mem::take(&mut seen[usize::from(space)]))
        .count()
        == 0
    {
        return length;
    }
    let mut kept = 0;
    for at in 0..length {
        letters[kept] = letters[at];
        kept += usize::from(!matches!(letters[at], b' ' | b'\t'..=b'\r'));
    }
    kept
}

/// Written as one pass for each sign, so that the compiler uses vectors.
fn is_usual(chunk: &[u8; CHUNK]) -> bool {
    let mut usual = chunk.map(|byte| u8::from(byte == b'-'));
    for sign in *b"acgtn" {
        for (usual, byte) in usual.iter_mut().zip(chunk) {
            *usual += u8::from(byte | 0x20 == sign);
        }
    }
    usual.iter().fold(1, |all, usual| all & usual) == 1
}
