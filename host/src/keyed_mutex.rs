//! An async lock for each key that is in use, such as the id of a session that is being moved.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

pub type KeyGuard = OwnedMutexGuard<()>;

pub struct KeyedMutex<Key>(RefCell<HashMap<Key, Weak<Mutex<()>>>>);

impl<Key> Default for KeyedMutex<Key> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<Key: Clone + Eq + Hash> KeyedMutex<Key> {
    /// Those who wait get the lock in the order that they came.
    pub async fn lock(&self, key: &Key) -> KeyGuard {
        self.mutex(key).lock_owned().await
    }

    pub fn try_lock(&self, key: &Key) -> Option<KeyGuard> {
        self.mutex(key).try_lock_owned().ok()
    }

    pub fn is_locked(&self, key: &Key) -> bool {
        self.try_lock(key).is_none()
    }

    fn mutex(&self, key: &Key) -> Arc<Mutex<()>> {
        let mut all = self.0.borrow_mut();
        all.retain(|_, mutex| mutex.strong_count() > 0);
        let mutex = all.get(key).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(key.clone(), Arc::downgrade(&mutex));
        mutex
    }
}
