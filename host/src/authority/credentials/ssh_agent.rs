//! As much of an ssh agent as a login needs. The key stays here, and signs nothing but logins.

use drover_protocol::domain::access::Secret;
use drover_protocol::{Code, Error, Result};
use russh::keys::signature::Signer;
use russh::keys::ssh_encoding::Encode;
use russh::keys::ssh_key::Signature;
use russh::keys::{HashAlg, PrivateKey};

const FAILURE: u8 = 5;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGNATURE: u8 = 14;
const USERAUTH_REQUEST: u8 = 50;
const WANTS_SHA_256: u32 = 2;

pub fn read_key(secret: &Secret) -> Result<PrivateKey> {
    russh::keys::decode_secret_key(&secret.0, None).map_err(|_| {
        Error::new(Code::Usage, "that is no private key, or it has a passphrase")
            .hint("make one for this target alone: ssh-keygen -t ed25519 -N '' -f KEY")
    })
}

/// Both messages are without their length.
pub fn answer(key: &PrivateKey, message: &[u8]) -> Vec<u8> {
    try_answer(key, message).unwrap_or_else(|| vec![FAILURE])
}

fn try_answer(key: &PrivateKey, message: &[u8]) -> Option<Vec<u8>> {
    let public = key.public_key().to_bytes().ok()?;
    let (&kind, mut rest) = message.split_first()?;
    if kind == REQUEST_IDENTITIES {
        let mut answer = vec![IDENTITIES, 0, 0, 0, 1];
        return public.encode(&mut answer).and_then(|()| "drover".encode(&mut answer)).ok().map(|()| answer);
    }
    let wanted = string(&mut rest)?;
    let data = string(&mut rest)?;
    let flags = u32::from_be_bytes(*rest.first_chunk()?);
    let mut signed = data;
    let _session = string(&mut signed)?;
    if kind != SIGN_REQUEST || wanted != public || signed.first() != Some(&USERAUTH_REQUEST) {
        return None;
    }
    let signature: Signature = match key.key_data().rsa() {
        Some(rsa) => {
            (rsa, Some(if flags & WANTS_SHA_256 == 0 { HashAlg::Sha512 } else { HashAlg::Sha256 })).try_sign(data)
        }
        None => key.try_sign(data),
    }
    .ok()?;
    let mut answer = vec![SIGNATURE];
    signature.encode_prefixed(&mut answer).ok().map(|()| answer)
}

/// Takes bytes that have their length in front.
fn string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?);
    rest.split_off(..length as usize)
}
