//! Maps whose keys are store keys or ids.

use std::collections::BTreeMap;

use pwarc_core::json::Text;

/// Sets `key` to `value`, or removes it if that is `None`.
pub(super) fn put<V>(map: &mut BTreeMap<Text<'static>, V>, key: Text<'static>, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}

/// Looks up a key of any lifetime.
pub(super) fn get<'m, V>(map: &'m BTreeMap<Text<'static>, V>, key: &Text<'_>) -> Option<&'m V> {
    map.get(&key.clone().into_owned())
}
