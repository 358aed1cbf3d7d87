//! Seeded numbers that are the same on every system.

/// A SplitMix64 generator.
#[derive(Debug, Clone)]
pub struct Rng(u64);

impl Rng {
    /// The sequence for `seed`.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A new generator for `key`. Its numbers do not depend on what is drawn from the generators for other keys.
    #[must_use]
    pub fn fork(&self, key: u64) -> Self {
        Self(Self(self.0 ^ Self(key).next_u64()).next_u64())
    }

    /// The next 64 bits.
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// A number below `end`, or 0 if `end` is 0.
    pub fn below(&mut self, end: usize) -> usize {
        ((u128::from(self.next_u64()) * end as u128) >> 64) as usize
    }

    /// A number below `end`, with small ones much more likely, as common words are in a text. The ranges 0, 1 to 2,
    /// 3 to 6 and so on are each about as likely as the others.
    pub fn skewed(&mut self, end: usize) -> usize {
        let octave = 1 << self.below(end.max(1).ilog2() as usize + 1);
        (octave + self.below(octave) - 1) % end.max(1)
    }

    /// True once in `times` calls, on average.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// One of `items`.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Fills `bytes` with noise that no codec shrinks.
    pub fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.next_u64().to_le_bytes()[..chunk.len()]);
        }
    }

    /// `len` bytes of noise.
    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.fill(&mut bytes);
        bytes
    }

    /// `len` letters and digits.
    pub fn token(&mut self, len: usize) -> String {
        const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        (0..len).map(|_| char::from(self.pick(LETTERS))).collect()
    }

    /// A UUID of version 7 if `millis` is given, else of version 4.
    pub fn uuid(&mut self, millis: Option<i64>) -> String {
        let high = self.next_u64();
        let low = self.next_u64() >> 2 | 1 << 63;
        let (time, version) = millis.map_or((high >> 16, 4), |millis| (millis as u64, 7));
        let first = time >> 16;
        let second = time & 0xFFFF;
        let last = low & 0xFFFF_FFFF_FFFF;
        format!("{first:08x}-{second:04x}-{version}{:03x}-{:04x}-{last:012x}", high & 0xFFF, low >> 48)
    }
}
