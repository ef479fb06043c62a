//! A code that is good once and for a short time, and the credential that a device gets for it.

use drover_protocol::domain::access::Secret;
use drover_protocol::domain::device::{Device, DeviceRights};
use drover_protocol::domain::notify::{Notification, Occasion};
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{AddDevice, Change, Paired, PairingCode};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::log::OrLog;
use drover_system::{clock, hash};

use super::Devices;
use crate::names::check_name;
use crate::store::Entry;

const MINUTE_MS: Millis = 60 * 1000;
const USUAL_LIFE_MS: Millis = 5 * MINUTE_MS;
const LONGEST_LIFE_MS: Millis = 60 * MINUTE_MS;

/// After so many wrong codes within the window, no code is looked at.
const MOST_FAILURES: usize = 10;
const FAILURE_WINDOW_MS: Millis = 10 * MINUTE_MS;

/// Of Crockford's base 32, so 60 bits.
const CODE_LETTERS: usize = 12;

struct Offer {
    code_hash: String,
    name: String,
    may: DeviceRights,
    expires_at: Millis,
}

/// They are only in memory, so a restart of the host ends them.
#[derive(Default)]
pub struct Codes {
    offers: Vec<Offer>,
    failures: Vec<Millis>,
}

/// A code may be typed, in either case and with the letters that look like its digits.
fn hash_of(code: &str) -> String {
    let plain = code.to_uppercase().replace('O', "0").replace(['I', 'L'], "1");
    hash::of_bytes(&plain.bytes().filter(u8::is_ascii_alphanumeric).collect::<Vec<_>>())
}

impl Codes {
    /// Returns whether there was one for this name.
    pub fn withdraw(&mut self, name: &str) -> bool {
        self.offers.extract_if(.., |offer| offer.name == name).count() > 0
    }

    /// It lifts the limit, so that a stranger's guesses can't keep the user out for long.
    fn offer(&mut self, offer: Offer) {
        self.withdraw(&offer.name);
        self.offers.push(offer);
        self.failures.clear();
    }

    fn redeem(&mut self, code: &str, now: Millis) -> Result<Offer> {
        let again = "drover device add NAME shows a new one";
        self.failures.retain(|at| now.abs_diff(*at) < FAILURE_WINDOW_MS);
        if self.failures.len() >= MOST_FAILURES {
            return Err(Error::new(Code::RateLimited, "too many wrong codes have been tried").hint(again));
        }
        let code_hash = hash_of(code);
        let message = match self.offers.extract_if(.., |offer| offer.code_hash == code_hash).next() {
            Some(offer) if now < offer.expires_at => return Ok(offer),
            Some(_) => "that code has expired",
            None => "that code is wrong, or has been used",
        };
        self.failures.push(now);
        Err(Error::new(Code::Unauthorized, message).hint(again))
    }
}

impl Devices {
    pub fn add(&self, AddDevice { name, may, within_ms }: AddDevice) -> Result<PairingCode> {
        check_name("a device", &name)?;
        if self.list()?.iter().any(|device| device.name == name) {
            return Err(Error::new(Code::AlreadyExists, format!("a device is called {name} already"))
                .hint(format!("pick another name, or first run drover device rm {name}")));
        }
        let life = within_ms.unwrap_or(USUAL_LIFE_MS);
        if life > LONGEST_LIFE_MS {
            return Err(Error::new(Code::Usage, "a code is good for at most an hour").hint("name a shorter time"));
        }
        let web = self.store.public_web()?.ok_or_else(|| {
            Error::new(Code::Usage, "the page has no public address that a device could use")
                .hint("first run drover web --public-url URL")
        })?;
        let detail = format!("{name}, which may {}", variant_name(&may));
        self.store.audit(Entry { kind: "pairing_offered", detail: &detail, ..Entry::default() })?;
        // The end of a ULID is random.
        let id = clock::new_id();
        let letters = &id[id.len() - CODE_LETTERS..];
        let code = [&letters[..4], &letters[4..8], &letters[8..]].join("-");
        let expires_at = clock::now() + life;
        self.codes.borrow_mut().offer(Offer { code_hash: hash_of(&code), name: name.clone(), may, expires_at });
        // A browser sends no fragment, so the code reaches no proxy's log.
        Ok(PairingCode { url: format!("{}/#/pair/{code}", web.url), name, code, expires_at })
    }

    pub fn pair(&self, Secret(code): &Secret) -> Result<Paired> {
        let now = clock::now();
        let redeemed = self.codes.borrow_mut().redeem(code, now);
        let Offer { name, may, .. } = redeemed.inspect_err(|error| {
            // Past the limit, a stranger could fill the log.
            if error.code != Code::RateLimited {
                let entry = Entry { kind: "pairing_refused", detail: &error.message, ..Entry::default() };
                self.store.audit(entry).or_log("audit a refused pairing");
            }
        })?;
        let device = Device { id: clock::new_id(), name: name.clone(), may, paired_at: now, seen_at: now };
        let credential = format!("{:020x}{:020x}", clock::random(), clock::random());
        let detail = format!("{name}, which may {}", variant_name(&may));
        let entry = Entry { kind: "device_paired", detail: &detail, ..Entry::default() };
        self.store.add_device(&device, &hash::of_bytes(credential.as_bytes()), entry)?;
        let text = format!("the device {name} has paired, and may {}", variant_name(&may));
        let advice = format!("If that was not you: drover device rm {name}");
        self.notify.announce(&Notification::of_host(device.id.clone(), Occasion::Paired, text, advice, now));
        self.changes.publish(Change::DevicePaired { name });
        Ok(Paired { device, credential: Secret(credential) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offered() -> Codes {
        let mut codes = Codes::default();
        let expires_at = 2 * FAILURE_WINDOW_MS;
        codes.offer(Offer {
            code_hash: hash_of("01AB-CDEF"),
            name: "phone".into(),
            may: DeviceRights::Act,
            expires_at,
        });
        codes
    }

    #[test]
    fn a_code_is_good_once_in_time_and_however_it_is_typed() {
        let mut codes = offered();
        assert!(codes.redeem(" ol ab cdef\n", 1).is_ok());
        assert!(codes.redeem("01AB-CDEF", 2).is_err());
        assert!(offered().redeem("01AB-CDEF", 2 * FAILURE_WINDOW_MS).is_err());
    }

    #[test]
    fn guesses_are_limited_until_the_window_has_passed() {
        let mut codes = offered();
        let refusal = |codes: &mut Codes, code, now| codes.redeem(code, now).err().map(|error| error.code);
        assert!((0..MOST_FAILURES).all(|_| refusal(&mut codes, "guess", 1) == Some(Code::Unauthorized)));
        assert_eq!(refusal(&mut codes, "01AB-CDEF", FAILURE_WINDOW_MS), Some(Code::RateLimited));
        assert_eq!(refusal(&mut codes, "01AB-CDEF", FAILURE_WINDOW_MS + 1), None);
    }
}
