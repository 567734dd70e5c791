//! Unguessable names and tokens.

use ring::rand::{SystemRandom, generate};
use std::fmt::Write;

pub(crate) fn bytes<const N: usize>() -> [u8; N] {
    generate(&SystemRandom::new()).expect("the system has a source of randomness").expose()
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

pub(crate) fn token() -> String {
    hex(&bytes::<16>())
}

pub(crate) fn name(prefix: &str) -> String {
    format!("{prefix}-{}", hex(&bytes::<5>()))
}
