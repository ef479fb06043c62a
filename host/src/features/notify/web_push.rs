//! Web Push: a message encrypted for one browser (RFC 8291), and the header that says who sends it (RFC 8292).

use aes_gcm::aead::Aead;
use aes_gcm::{Aes128Gcm, KeyInit};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use drover_protocol::domain::device::PushKeys;
use drover_protocol::{Code, Error, Millis, Result};
use hkdf::Hkdf;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use p256::elliptic_curve::Generate;
use p256::elliptic_curve::sec1::ToSec1Point;
use p256::{PublicKey, SecretKey};
use serde_json::json;
use sha2::Sha256;

const RECORD_BYTES: u32 = 4096;
/// It ends the plain text of the last record.
const DELIMITER: u8 = 2;
/// A push service takes a token for at most a day.
const TOKEN_SECONDS: u64 = 12 * 60 * 60;

fn unusable<T>(_: T) -> Error {
    Error::new(Code::BadRequest, "the subscription's keys can't be used").hint("turn notifications off and on again")
}

fn decode(text: &str) -> Result<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).map_err(unusable)
}

/// The host's own key, by which a push service knows its messages.
pub struct SenderKey(SecretKey);

impl SenderKey {
    pub fn generate() -> Self {
        Self(SecretKey::generate())
    }

    pub fn from_text(text: &str) -> Result<Self> {
        SecretKey::from_slice(&decode(text)?).map(Self).map_err(unusable)
    }

    pub fn to_text(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.0.to_bytes())
    }

    pub fn public_text(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.0.public_key().to_sec1_point(false))
    }

    /// `audience` is the push service's origin, and `contact` the page's address.
    pub fn authorization(&self, audience: &str, contact: &str, now: Millis) -> String {
        let claims = json!({"aud": audience, "exp": now / 1000 + TOKEN_SECONDS, "sub": contact});
        let signed = [json!({"typ": "JWT", "alg": "ES256"}), claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signature: Signature = SigningKey::from(&self.0).sign(signed.as_bytes());
        format!("vapid t={signed}.{}, k={}", URL_SAFE_NO_PAD.encode(signature.to_bytes()), self.public_text())
    }
}

pub fn encrypt(message: &[u8], keys: &PushKeys) -> Result<Vec<u8>> {
    encrypt_with(&SecretKey::generate(), Generate::generate(), message, keys)
}

/// `own` and `salt` are for this one message.
fn encrypt_with(own: &SecretKey, salt: [u8; 16], message: &[u8], keys: &PushKeys) -> Result<Vec<u8>> {
    let browser = PublicKey::from_sec1_bytes(&decode(&keys.p256dh)?).map_err(unusable)?;
    let own_point = own.public_key().to_sec1_point(false);
    let shared = p256::ecdh::diffie_hellman(own.to_nonzero_scalar(), browser.as_affine());
    let info = [b"WebPush: info\0", browser.to_sec1_point(false).as_bytes(), own_point.as_bytes()].concat();
    let material: [u8; 32] = derive(&decode(&keys.auth)?, shared.raw_secret_bytes(), &info)?;
    let key: [u8; 16] = derive(&salt, &material, b"Content-Encoding: aes128gcm\0")?;
    let nonce: [u8; 12] = derive(&salt, &material, b"Content-Encoding: nonce\0")?;
    let record =
        Aes128Gcm::new(&key.into()).encrypt(&nonce.into(), &[message, &[DELIMITER]].concat()[..]).map_err(unusable)?;
    let point = own_point.as_bytes();
    Ok([&salt[..], &RECORD_BYTES.to_be_bytes(), &[point.len() as u8], point, &record].concat())
}

fn derive<const BYTES: usize>(salt: &[u8], material: &[u8], info: &[u8]) -> Result<[u8; BYTES]> {
    let mut derived = [0; BYTES];
    Hkdf::<Sha256>::new(Some(salt), material).expand(info, &mut derived).map(|()| derived).map_err(unusable)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are those of section 5 and appendix A of RFC 8291.
    #[test]
    fn the_example_of_the_rfc_comes_out_byte_for_byte() {
        let keys = PushKeys {
            p256dh: "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4".into(),
            auth: "BTBZMqHH6r4Tts7J_aSIgg".into(),
        };
        let own = SenderKey::from_text("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw").unwrap();
        let salt = decode("DGv6ra1nlYgDCS1FRnbzlw").unwrap().try_into().unwrap();
        let body = encrypt_with(&own.0, salt, b"When I grow up, I want to be a watermelon", &keys).unwrap();
        let expected = "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27ml\
                        mlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPT\
                        pK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN";
        assert_eq!(URL_SAFE_NO_PAD.encode(body), expected);
    }
}
