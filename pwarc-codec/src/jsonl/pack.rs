//! Packing hex, base64 and decimal digits into the bits or numbers that they spell, and unpacking them again.

/// The digits of a base in which each digit stands for `BITS` bits.
pub(super) struct Alphabet<const BITS: usize> {
    digits: &'static [u8],
    /// The value of each byte as a digit, or `NO_DIGIT`.
    values: [u8; 256],
}

pub(super) static HEX: Alphabet<4> = Alphabet::new(b"0123456789abcdef");
pub(super) static BASE64: Alphabet<6> =
    Alphabet::new(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
pub(super) static BASE64_URL: Alphabet<6> =
    Alphabet::new(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");

/// The lengths of the groups of hex digits in a UUID.
pub(super) const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];

const NO_DIGIT: u8 = 0xFF;

/// Digits are packed in groups of eight, because eight digits of `BITS` bits fill exactly `BITS` bytes.
const GROUP: usize = 8;

impl<const BITS: usize> Alphabet<BITS> {
    const fn new(digits: &'static [u8]) -> Self {
        let mut values = [NO_DIGIT; 256];
        let mut value = 0;
        while value < digits.len() {
            values[digits[value] as usize] = value as u8;
            value += 1;
        }
        Self { digits, values }
    }

    #[inline]
    pub(super) fn has(&self, byte: u8) -> bool {
        self.values[usize::from(byte)] != NO_DIGIT
    }

    pub(super) fn has_all(&self, bytes: &[u8]) -> bool {
        bytes.iter().all(|&byte| self.has(byte))
    }

    /// How many bytes `count` digits take.
    pub(super) fn packed_len(&self, count: u64) -> u64 {
        (count * BITS as u64).div_ceil(8)
    }

    /// Appends the bits of `digits`, highest first, and zero bits to fill the last byte.
    pub(super) fn pack(&self, digits: &[u8], output: &mut Vec<u8>) {
        let pack_group = |group: &[u8]| {
            let bits = group.iter().fold(0, |bits, &digit| bits << BITS | u64::from(self.values[usize::from(digit)]));
            (bits << (64 - BITS * group.len())).to_be_bytes()
        };
        let (groups, rest) = digits.as_chunks::<GROUP>();
        for group in groups {
            output.extend_from_slice(&pack_group(group)[..BITS]);
        }
        if !rest.is_empty() {
            output.extend_from_slice(&pack_group(rest)[..self.packed_len(rest.len() as u64) as usize]);
        }
    }

    /// Appends the first `count` digits of `packed`.
    pub(super) fn unpack(&self, packed: &[u8], count: usize, output: &mut Vec<u8>) {
        let alphabet = &self.digits[..1 << BITS];
        let unpack_group = |group: &[u8]| -> [u8; GROUP] {
            let bits = group.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) << (8 * (BITS - group.len()));
            std::array::from_fn(|at| alphabet[(bits >> (BITS * (GROUP - 1 - at))) as usize % (1 << BITS)])
        };
        let end = output.len() + count;
        let (groups, rest) = packed.as_chunks::<BITS>();
        for group in groups {
            output.extend_from_slice(&unpack_group(group));
        }
        output.extend_from_slice(&unpack_group(rest));
        output.truncate(end);
    }
}

/// The value of at most 19 decimal digits.
pub(super) fn parse_decimal(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |value, digit| 10 * value + u64::from(digit - b'0'))
}

/// Appends `value` in decimal.
pub(super) fn put_decimal(output: &mut Vec<u8>, mut value: u64) {
    let start = output.len();
    loop {
        output.push(b'0' + (value % 10) as u8);
        value /= 10;
        if value == 0 {
            break;
        }
    }
    output[start..].reverse();
}
