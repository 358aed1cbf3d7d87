//! The parsers of pwarc-core.

use std::path::Path;

use pwarc_core::json::{Json, strip_bom};
use pwarc_core::{Digest, names, time};
use serde::de::IgnoredAny;

use crate::fixtures;

/// Checks that our parser accepts what serde_json accepts, gives strings and numbers the same meaning, and prints what
/// it read.
pub fn json(input: &[u8]) {
    let text = str::from_utf8(strip_bom(input)).ok();
    let valid = text.is_some_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
    assert_eq!(Json::parse_shallow(input, input.len() % 4).is_ok(), valid);
    let Ok(json) = Json::parse(input) else {
        return assert!(!valid || input.iter().filter(|byte| b"[{".contains(byte)).count() > 128);
    };
    assert!(valid);
    let printed = json.to_string();
    assert_eq!(Json::parse(&printed).unwrap(), json);
    let without_spaces = |text: &str| text.replace([' ', '\t', '\r', '\n'], "");
    assert_eq!(without_spaces(&printed), without_spaces(text.unwrap()));
    same_meaning(&json);
}

fn same_meaning(json: &Json<'_>) {
    match json {
        Json::String(text) => {
            let theirs = serde_json::from_str::<String>(&json.to_string()).ok();
            assert_eq!(text.to_str().as_deref(), theirs.as_deref());
            assert_eq!(text.to_str_lossy().len(), text.to_wtf8().len());
        }
        Json::Number(_) => {
            let spelling = json.to_string();
            assert_eq!(json.as_f64(), spelling.parse().ok());
            assert!(spelling.parse().ok().is_none_or(|whole| json.as_u64() == Some(whole)));
            assert!(json.as_i64().is_none_or(|whole| Some(whole as f64) == json.as_f64()));
        }
        Json::Array(items) => items.iter().for_each(same_meaning),
        Json::Object(members) => members.iter().for_each(|(_, value)| same_meaning(value)),
        _ => {}
    }
}

pub fn json_seeds() -> Vec<Vec<u8>> {
    let odd = br#" [1E5, -0.0, 18446744073709551616, "\ud83c\udf89\ud83c\u0000", {"a":null,"a":[true]}] "#;
    let lines = fixtures("samples", ".jsonl").concat();
    lines.split(|&byte| byte == b'\n').take(12).chain([&odd[..]]).map(Vec::from).collect()
}

/// Checks that every file name we make or accept is safe, and that names, digests and times survive being written as
/// text and parsed again.
pub fn names(input: &[u8]) {
    let name = names::file_name_for(input);
    assert!(names::check_relative(&name).is_ok() && !name.contains('/') && !names::is_device_name(&name));
    assert!(name.starts_with('~') || names::percent_decode(&name).unwrap() == input);
    let text = String::from_utf8_lossy(input);
    assert!(names::percent_decode(&text).is_none_or(|bytes| bytes.len() <= text.len()));
    assert!(names::check_relative(&text).is_err() || names::check_below(Path::new(&*text)).is_ok());
    if let Ok(digest) = text.parse::<Digest>() {
        assert_eq!(digest.to_string(), text);
    }
    if let Some(millis) = time::parse_iso(&text) {
        assert_eq!(time::parse_iso(&time::format_iso(millis)), Some(millis));
    }
}

pub fn names_seeds() -> Vec<Vec<u8>> {
    ["a/b%2Fc/../CON.txt", "2026-03-02T09:00:01.000+01:00", &Digest::of(b"").to_string()].map(Vec::from).into()
}
