//! Keys, encrypting, and reading at any offset.

use std::io::{ErrorKind as IoKind, Read, Write};

use pwarc_io::encryption::{Decrypted, Encryptor, Identity, Recipients, decrypt_stream, encrypt, is_encrypted};
use pwarc_io::{Control, ErrorKind, ReadAt, Span};
use pwarc_testkit::Rng;

const CHUNK: usize = 64 << 10;

fn read(source: &impl ReadAt, start: usize, len: usize) -> std::io::Result<Vec<u8>> {
    source.read_span(Span::new(start as u64, len as u64)?)
}

#[test]
fn every_length_around_a_chunk_reads_back_at_any_offset_from_many_threads() {
    let identity = Identity::generate();
    for len in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK] {
        let plain = Rng::new(1).bytes(len);
        let encrypted = encrypt(&plain, &identity.recipients()).unwrap();
        assert!(is_encrypted(&encrypted).unwrap() && !is_encrypted(&plain).unwrap());
        let source = Decrypted::new(&encrypted, &identity).unwrap();
        assert_eq!(source.size().unwrap(), len as u64);
        std::thread::scope(|scope| {
            for start in [0, 1, CHUNK - 1, CHUNK, len].into_iter().filter(|&start| start <= len) {
                let source = &source;
                let plain = &plain;
                scope.spawn(move || assert!(read(source, start, len - start).unwrap() == plain[start..]));
            }
        });
        let mut streamed = Vec::new();
        decrypt_stream(&encrypted[..], &identity).unwrap().read_to_end(&mut streamed).unwrap();
        assert!(streamed == plain);
    }
}

#[test]
fn a_missing_key_a_wrong_key_and_damage_are_told_apart() {
    let identity = Identity::generate();
    let encrypted = encrypt(b"text", &identity.recipients()).unwrap();
    let kind = |bytes: &[u8], identity: &Identity| Decrypted::new(bytes, identity).unwrap_err().kind();
    assert_eq!(kind(&encrypted, &Identity::default()), ErrorKind::MissingKey);
    assert_eq!(kind(&encrypted, &Identity::generate()), ErrorKind::WrongKey);
    assert_eq!(kind(&encrypted[..500], &identity), ErrorKind::Damaged);
    assert_eq!(kind(&encrypted[..encrypted.len() - 20], &identity), ErrorKind::Damaged);
}

#[test]
fn damage_costs_its_chunk_and_a_cut_between_chunks_is_noticed() {
    let identity = Identity::generate();
    let plain = Rng::new(2).bytes(3 * CHUNK);
    let mut encrypted = encrypt(&plain, &identity.recipients()).unwrap();
    let cut = Decrypted::new(&encrypted[..encrypted.len() - CHUNK - 16], &identity).unwrap();
    assert!(read(&cut, CHUNK, 10).unwrap() == plain[CHUNK..][..10]);
    assert!(read(&cut, 0, 2 * CHUNK).unwrap_err().to_string().contains("cut short"));

    encrypted[CHUNK + CHUNK / 2] ^= 1;
    let damaged = Decrypted::new(&encrypted, &identity).unwrap();
    assert_eq!(read(&damaged, CHUNK, 1).unwrap_err().kind(), IoKind::InvalidData);
    assert!(read(&damaged, 2 * CHUNK, CHUNK).unwrap() == plain[2 * CHUNK..]);
    let salvaged = read(&damaged.with_damage_as_zeros(), 0, 3 * CHUNK).unwrap();
    assert!(salvaged == [&plain[..CHUNK], &[0; CHUNK], &plain[2 * CHUNK..]].concat());
}

#[test]
fn a_writer_without_the_secret_key_notices_a_bad_write() {
    let mut encryptor = Encryptor::new(Vec::new(), &Identity::generate().recipients()).unwrap();
    encryptor.write_all(b"text").unwrap();
    let (encrypted, receipt) = encryptor.finish().unwrap();
    receipt.verify(&encrypted, &Control::new()).unwrap();
    for position in [100, encrypted.len() - 18] {
        let mut stored = encrypted.clone();
        stored[position] ^= 1;
        assert_eq!(receipt.verify(&stored, &Control::new()).unwrap_err().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn the_recipients_are_known_only_to_one_who_holds_every_key() {
    let first = Identity::generate();
    let mut all = first.clone();
    // This many make the header longer than the first read of it.
    (0..11).for_each(|_| all.extend(Identity::generate()));
    let encrypted = encrypt(b"text", &all.recipients()).unwrap();
    assert!(Decrypted::new(&encrypted, &first).unwrap().recipients().is_none());
    let known = Decrypted::new(&encrypted, &all).unwrap().recipients().unwrap();
    assert_eq!(known.to_string(), all.recipients().to_string());
}

#[test]
fn key_files_are_read_as_users_save_them_and_errors_show_no_secret() {
    let identity = Identity::generate();
    let text = identity.to_file_text();
    let public = identity.recipients().to_string();
    let saved = format!("\u{FEFF}\r\n{}  \r\n", text.replace('\n', " \r\n"));
    assert_eq!(Identity::parse(&saved).unwrap().recipients().to_string(), public);
    assert_eq!(Recipients::parse(&public.to_uppercase()).unwrap().to_string(), public);
    assert!(Identity::parse(&public).unwrap_err().to_string().contains("it is a public key"));
    let mistyped = Identity::parse(&text[..text.len() - 3]).unwrap_err();
    assert_eq!(mistyped.to_string(), "line 2 is not a secret age key");
}
