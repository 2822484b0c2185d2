//! Turns a sentence into token ids, as sentence-transformers does.

use tokenizers::{EncodeOptions, TruncationParams};

use crate::Result;
use crate::model::VOCABULARY;

/// sentence-transformers cuts a sentence to this many tokens, `[CLS]` and `[SEP]` included.
pub const MAX_SEQUENCE_LENGTH: usize = 256;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    options: EncodeOptions,
}

impl Tokenizer {
    /// Takes the contents of tokenizer.json.
    pub fn parse(json: &[u8]) -> Result<Self> {
        let inner = tokenizers::from_bytes(json).map_err(|error| {
            format!("it is cut off, damaged or not a WordPiece tokenizer: {error}")
        })?;
        // The file says to pad and cut to 128 tokens, which sentence-transformers overrides too.
        let options = EncodeOptions::default()
            .without_padding()
            .with_truncation(TruncationParams::new(MAX_SEQUENCE_LENGTH));
        let tokenizer = Self { inner, options };

        // The sample needs the right case folding, accent stripping and special tokens.
        if tokenizer.inner.get_vocab_size(true) != VOCABULARY
            || tokenizer.encode("Héllo, World")? != [101, 7592, 1010, 2088, 102]
        {
            return Err("it is the tokenizer of another model".into());
        }
        Ok(tokenizer)
    }

    /// The tokenizer drops white space, control characters and byte-order marks itself, so the
    /// sentence needs no stripping. The time this takes grows with the sentence's length.
    pub fn encode(&self, sentence: &str) -> Result<Vec<u32>> {
        let encodings = self.inner.encode(sentence, &self.options).wait()?;
        Ok(encodings[0].ids().to_vec())
    }
}
