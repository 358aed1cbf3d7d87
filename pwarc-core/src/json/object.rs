//! JSON objects, in their written order.

use super::{Json, Text};

/// The members of an object, in order. Where a key repeats the last one counts, as in JavaScript.
///
/// Finding a key takes time in proportion to the number of members; iterate over a large object instead.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Object<'a>(pub(super) Vec<(Text<'a>, Json<'a>)>);

impl<'a> Object<'a> {
    /// An object with no members.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The mutable version of [`get`](Self::get).
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.0.iter_mut().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Sets the value of `key`. An existing key keeps its first position and loses any repeats; a new key goes at the
    /// end.
    pub fn set(&mut self, key: impl Into<Text<'a>>, value: impl Into<Json<'a>>) {
        let key = key.into();
        let mut value = Some(value.into());
        self.0.retain_mut(|(name, old)| {
            if *name != key {
                return true;
            }
            // The first match takes the value, so later matches find none and are removed.
            let Some(new) = value.take() else { return false };
            *old = new;
            true
        });
        self.0.extend(value.map(|value| (key, value)));
    }

    /// Adds a member at the end, without looking for its key.
    pub fn push(&mut self, key: impl Into<Text<'a>>, value: impl Into<Json<'a>>) {
        self.0.push((key.into(), value.into()));
    }

    /// This object with [`set`](Self::set) applied.
    #[must_use]
    pub fn with(mut self, key: impl Into<Text<'a>>, value: impl Into<Json<'a>>) -> Self {
        self.set(key, value);
        self
    }

    /// Removes every member called `key`, and returns the value of the last.
    pub fn remove(&mut self, key: &str) -> Option<Json<'a>> {
        self.0.extract_if(.., |(name, _)| name == key).last().map(|(_, value)| value)
    }

    /// Keeps the members that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&Text<'a>, &mut Json<'a>) -> bool) {
        self.0.retain_mut(|(key, value)| keep(key, value));
    }

    /// The members, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Text<'a>, &Json<'a>)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// The members in order, with mutable values.
    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = (&Text<'a>, &mut Json<'a>)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// The same object, borrowing nothing.
    pub fn into_owned(self) -> Object<'static> {
        self.into_iter().map(|(key, value)| (key.into_owned(), value.into_owned())).collect()
    }

    /// Appends it to `out` as compact JSON.
    pub fn write(&self, out: &mut String) {
        out.push('{');
        for (index, (key, value)) in self.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            key.write(out);
            out.push(':');
            value.write(out);
        }
        out.push('}');
    }
}

impl<'a> FromIterator<(Text<'a>, Json<'a>)> for Object<'a> {
    fn from_iter<I: IntoIterator<Item = (Text<'a>, Json<'a>)>>(members: I) -> Self {
        Self(members.into_iter().collect())
    }
}

impl<'a> IntoIterator for Object<'a> {
    type Item = (Text<'a>, Json<'a>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
