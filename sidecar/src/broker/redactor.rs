//! Masks known values in a stream of any bytes, also where a read cuts one in two.

use drover_protocol::format::mask::MASK;

pub struct Redactor<'a> {
    secrets: &'a [Vec<u8>],
    /// Bytes that are held back, since they may be the start of a secret.
    held: Vec<u8>,
}

impl<'a> Redactor<'a> {
    pub fn new(secrets: &'a [Vec<u8>]) -> Self {
        Self { secrets, held: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend(bytes);
        let mut safe = Vec::with_capacity(self.held.len());
        let mut rest = &self.held[..];
        while let Some((&byte, after)) = rest.split_first() {
            let secrets = || self.secrets.iter().filter(|secret| secret.first() == Some(&byte));
            if let Some(secret) = secrets().find(|secret| rest.starts_with(secret)) {
                safe.extend(MASK.as_bytes());
                rest = &rest[secret.len()..];
            } else if secrets().any(|secret| secret.starts_with(rest)) {
                break;
            } else {
                safe.push(byte);
                rest = after;
            }
        }
        self.held = rest.to_vec();
        safe
    }

    pub fn finish(self) -> Vec<u8> {
        self.held
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 256, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn however_it_is_cut_only_the_secret_changes(text in "(a|b|ab|abab1|é|\0){0,20}", size in 1_usize..9) {
            let secrets = [b"abab1".to_vec()];
            let mut redactor = Redactor::new(&secrets);
            let mut passed: Vec<u8> = text.as_bytes().chunks(size).flat_map(|piece| redactor.push(piece)).collect();
            passed.extend(redactor.finish());
            prop_assert_eq!(String::from_utf8(passed).unwrap(), text.replace("abab1", MASK));
        }
    }
}
