//! Prefix codes, as RFC 1951 assigns them.

/// The code of one symbol, with its bits in the order in which they are written.
#[derive(Clone, Copy, Default)]
pub struct Code {
    pub bits: u16,
    pub len: u8,
}

/// A complete code in which no word is longer than `limit`. Symbols that do not occur have none.
pub fn codes<const N: usize>(counts: &[u32; N], limit: usize) -> [Code; N] {
    let mut used: Vec<_> = (0..N).filter(|symbol| counts[*symbol] > 0).collect();
    // A code of fewer than two words is incomplete, which some decoders refuse.
    used.extend((0..N).filter(|symbol| counts[*symbol] == 0).take(2usize.saturating_sub(used.len())));
    used.sort_unstable_by_key(|symbol| (counts[*symbol], *symbol));

    let of_len = words_of_each_length(used.iter().map(|symbol| counts[*symbol]).collect(), limit);
    let lengths = (1..=limit).rev().flat_map(|len| std::iter::repeat_n(len as u8, of_len[len]));
    let mut codes = [Code::default(); N];
    used.iter().zip(lengths).for_each(|(symbol, len)| codes[*symbol].len = len);

    let mut next = [0u32; 16];
    for len in 1..limit {
        next[len + 1] = (next[len] + of_len[len] as u32) << 1;
    }
    for code in codes.iter_mut().filter(|code| code.len > 0) {
        code.bits = (next[usize::from(code.len)].reverse_bits() >> (32 - code.len)) as u16;
        next[usize::from(code.len)] += 1;
    }
    codes
}

/// Huffman's construction over ascending `weights`, of which there are two or more.
fn words_of_each_length(mut weights: Vec<u32>, limit: usize) -> [usize; 16] {
    let leaves = weights.len();
    let mut parents = vec![0; 2 * leaves - 1];
    // The inner nodes are made in ascending order too, so the lightest node heads one of two queues.
    let (mut leaf, mut inner) = (0, leaves);
    for node in leaves..parents.len() {
        let mut weight = 0;
        for _ in 0..2 {
            let is_leaf = leaf < leaves && (inner == node || weights[leaf] <= weights[inner]);
            let queue = if is_leaf { &mut leaf } else { &mut inner };
            (weight, parents[*queue]) = (weight + weights[*queue], node);
            *queue += 1;
        }
        weights.push(weight);
    }
    let mut depths = vec![0; parents.len()];
    for node in (0..parents.len() - 1).rev() {
        depths[node] = depths[parents[node]] + 1;
    }
    let mut of_len = [0; 16];
    depths[..leaves].iter().for_each(|depth| of_len[limit.min(*depth)] += 1);

    // Words that were cut to the limit overfill the code. Each step makes one of them the sibling of a shorter word.
    let filled: usize = (1..=limit).map(|len| of_len[len] << (limit - len)).sum();
    for _ in 1 << limit..filled {
        let Some(len) = (1..limit).rfind(|len| of_len[*len] > 0) else { break };
        of_len[len] -= 1;
        of_len[len + 1] += 2;
        of_len[limit] -= 1;
    }
    of_len
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_complete_and_within_its_limit_for_the_most_uneven_counts() {
        let mut counts = [1; 19];
        (2..19).for_each(|at| counts[at] = counts[at - 1] + counts[at - 2]);
        for (counts, limit) in [(counts, 7), (counts, 15), ([0; 19], 7), ([5; 19], 7)] {
            let lengths = codes(&counts, limit).map(|code| usize::from(code.len));
            assert!(lengths.iter().zip(counts).all(|(len, count)| *len <= limit && (*len > 0 || count == 0)));
            let filled: usize = lengths.iter().filter(|len| **len > 0).map(|len| 1 << (limit - len)).sum();
            assert_eq!(filled, 1 << limit);
        }
    }
}
