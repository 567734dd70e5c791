//! What the reader refuses. Below these limits, time and memory grow linearly with the input.

/// The size of one file or stream, in bytes.
pub const FILE_BYTES: usize = 256 << 20;

/// How deep maps and lists may nest, with aliases expanded. `serde_json` builds trees up to 128 deep.
pub const DEPTH: usize = 100;

/// The documents in one file, and the objects in it with lists unwrapped.
pub const OBJECTS: usize = 1_000_000;

/// The memory that anchors and aliases may take in one file, in bytes.
pub const ALIAS_BYTES: usize = 128 << 20;

/// The same, as a multiple of the file's size, so that many small files cannot add up to too much.
pub const ALIAS_RATIO: usize = 1000;

/// The strings in one document that use the escape `\'`. Each costs another pass over the document.
pub const QUOTE_ESCAPES: usize = 100;
