//! A lock for each name that is in use, such as that of a session which is being moved.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

#[derive(Default)]
pub struct Turnstiles(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Turnstiles {
    pub fn of(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, turnstile| turnstile.strong_count() > 0);
        let turnstile = all.get(name).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(name.to_owned(), Arc::downgrade(&turnstile));
        turnstile
    }
}
