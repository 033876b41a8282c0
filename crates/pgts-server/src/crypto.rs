//! Hashes, random text and ciphers, all from `ring`. What is stored must not depend on the release.

use std::sync::Arc;

use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};

#[expect(
    deprecated,
    reason = "ring lacks post-quantum keys, but builds far faster than the other"
)]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes)
        .as_ref()
        .try_into()
        .expect("SHA-256 has 32 bytes")
}

/// 63 bits of a hash, as a key of a table.
pub fn number(text: &str) -> i64 {
    let first = sha256(text.as_bytes())[..8]
        .try_into()
        .expect("it has more than 8 bytes");
    i64::from_le_bytes(first) & i64::MAX
}

/// Twice as many hexadecimal digits as `BYTES`, which nobody can guess.
pub fn secret<const BYTES: usize>() -> String
where
    [u8; BYTES]: ring::rand::RandomlyConstructable,
{
    let bytes =
        generate::<[u8; BYTES]>(&SystemRandom::new()).expect("the system has random numbers");
    bytes.expose().map(|byte| format!("{byte:02x}")).concat()
}
