//! What has been stored must decode for ever. Never generate the fixture again; add another one.

use super::*;

#[test]
fn the_frozen_stream_decodes() {
    let content = include_bytes!("../../fixtures/every-operation.bin");
    let stream = include_bytes!("../../fixtures/every-operation.jsonl-stream");
    assert_eq!(decode(stream, content.len() as u64).unwrap(), content);
}

#[test]
fn the_example_of_the_format_page_decodes() {
    let line = r#"{"id":"c0ffee42","at":"1970-01-01T00:00:01.000Z","n":1.5,"out":"7\tlet a;\n8\t\"b\"\nend"}"#;
    let frame = Frame::of(
        91,
        &[
            (SKELETON, b"{\"id\":\"\x05\x08\",\"at\":\"\x03\",\"n\":\x02,\"out\":\"\x01\"}\n"),
            (TEXT, b"\x02let a;\n\"b\"\nend\0"),
            (MARGINS, b"\x03\0\\t\0\x02\x01\0"),
            (COUNTS, b"\x0E"),
            (NUMBERS, b"1.5,"),
            (TIMES, b"\xD0\x0F"),
            (IDS, b"\xC0\xFF\xEE\x42"),
        ],
    );
    assert_eq!(decode(&frame.stream(), 91).unwrap(), format!("{line}\n").as_bytes());
}

#[test]
fn empty_content_is_four_zero_bytes() {
    assert_eq!(encode(b""), [0; 4]);
}

#[test]
fn the_smallest_example_of_the_format_page_decodes() {
    let stream = [&b"\x1D\0\0\0\x02\x02"[..], &[0; 8], b"\x0B\x28\xB5\x2F\xFD\x20\x02\x11\0\0{}", &[0; 11]].concat();
    assert_eq!((stream.len(), super::decode(&stream, 2).unwrap()), (37, b"{}".to_vec()));
}
