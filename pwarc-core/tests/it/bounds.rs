use std::io::{ErrorKind, Read};

use proptest::prelude::*;
use pwarc_core::{BoundsError, ByteReader, Digest, Limit, ReadAt, Span, SpanReader};

#[test]
fn digest_matches_the_published_vector_and_parses_only_lower_case() {
    let text = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(Digest::of(b"abc").to_string(), text);
    assert_eq!(text.parse(), Ok(Digest::of(b"abc")));
    assert!(text.to_uppercase().parse::<Digest>().is_err());
    assert!(text[1..].parse::<Digest>().is_err());
}

#[test]
fn limits_and_short_input_name_their_numbers() {
    let limit = Limit::new("the count", 10);
    assert_eq!(limit.check(10), Ok(10));
    assert_eq!(limit.add(10, 1).unwrap_err().to_string(), "the count is 11, over the limit of 10");
    assert!(matches!(limit.add(u64::MAX, 1), Err(BoundsError::Overflow { .. })));
    let mut reader = ByteReader::new(&[1, 0, 2]);
    assert_eq!(reader.u16(), Ok(1));
    assert_eq!(reader.u32(), Err(BoundsError::Short { needed: 4, available: 1 }));
}

#[test]
fn a_source_that_ends_early_is_an_error() {
    let error = SpanReader::new(vec![0; 3], Span::first(4)).read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    assert!(vec![0; 3].read_exact_at(&mut [0], u64::MAX).is_err());
}

#[test]
fn a_sources_own_read_span_is_used_behind_pointers() {
    struct SpansOnly;
    impl ReadAt for SpansOnly {
        fn read_at(&self, _: &mut [u8], _: u64) -> std::io::Result<usize> {
            Err(ErrorKind::Unsupported.into())
        }
        fn size(&self) -> std::io::Result<u64> {
            Ok(3)
        }
        fn read_span(&self, _: Span) -> std::io::Result<Vec<u8>> {
            Ok(b"own".to_vec())
        }
    }
    let source = std::sync::Arc::new(Box::new(&SpansOnly));
    assert_eq!(source.read_span(Span::first(3)).unwrap(), b"own");
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(256))]

    #[test]
    fn overlap_is_found_exactly_when_two_spans_share_a_byte(raw in prop::collection::vec((0..60u64, 0..8u64), 0..8)) {
        let spans: Vec<_> = raw.iter().map(|&(offset, len)| Span::new(offset, len).unwrap()).collect();
        let any = (0..spans.len()).any(|a| (0..a).any(|b| spans[a].intersect(spans[b]).is_some()));
        let found = Span::find_overlap(spans.iter().copied());
        prop_assert_eq!(found.is_some(), any);
        prop_assert!(found.is_none_or(|(a, b)| spans[a].intersect(spans[b]).is_some()));
    }

    #[test]
    fn chunks_cover_a_span_at_the_top_of_the_range(len in 0..100u64, size in 1..40u64) {
        let span = Span::new(u64::MAX - len, len).unwrap();
        let end = span.chunks(size).try_fold(span.start(), |at, chunk| (chunk.start() == at).then_some(chunk.end()));
        prop_assert_eq!(end, Some(u64::MAX));
    }
}
