//! Replays the corpus of every fuzz target, without the fuzzer.

use std::panic::catch_unwind;

use fuzz_targets::TARGETS;
use pwarc_testkit::Rng;

#[test]
fn every_target_passes_on_its_corpus_and_on_damaged_copies() {
    let mut failed = Vec::new();
    for target in TARGETS {
        let corpus = target.corpus();
        let mut rng = Rng::new(1);
        let damaged = (0..40).map(|number| {
            let mut input = corpus[number % corpus.len()].clone();
            let at = rng.below(input.len());
            input.splice(at..input.len().min(at + 1), rng.bytes(number % 3));
            input
        });
        for (number, input) in corpus.iter().cloned().chain(damaged).enumerate() {
            if catch_unwind(|| (target.check)(&input)).is_err() {
                failed.push((target.name, number));
            }
        }
    }
    assert_eq!(failed, []);
}
