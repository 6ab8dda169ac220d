//! A cache of a stage's most recent result.

use std::{cell::RefCell, rc::Rc};

/// Holds one value, under the keys that are known to produce it.
pub struct StageCache<K, V>(RefCell<Option<(Vec<K>, Rc<V>)>>);

impl<K, V> Default for StageCache<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: PartialEq, V> StageCache<K, V> {
    /// Returns the value of `key`. Any other value is evicted, so that its memory is free for the computation of the next.
    pub fn get_or_evict(&self, key: &K) -> Option<Rc<V>> {
        self.0.borrow_mut().take_if(|(keys, _)| !keys.contains(key));
        self.get_latest_value()
    }

    pub fn get(&self, key: &K) -> Option<Rc<V>> {
        self.0.borrow().as_ref().filter(|(keys, _)| keys.contains(key)).map(|(_, value)| value.clone())
    }

    pub fn get_latest_value(&self) -> Option<Rc<V>> {
        self.0.borrow().as_ref().map(|(_, value)| value.clone())
    }

    pub fn evict_value_if(&self, predicate: impl FnOnce(&V) -> bool) {
        self.0.borrow_mut().take_if(|(_, value)| predicate(value));
    }

    pub fn insert(&self, key: K, value: V) -> Rc<V> {
        let value = Rc::new(value);
        self.0.replace(Some((vec![key], value.clone())));
        value
    }

    /// Records that `key` produces the cached value too, as a configuration does once its defaults are resolved.
    pub fn add_alias(&self, key: K) {
        if let Some((keys, _)) = &mut *self.0.borrow_mut()
            && !keys.contains(&key)
        {
            keys.push(key);
        }
    }
}
