use proptest::prelude::*;
use pwarc_core::json::{Json, Text, parse_settings};

#[test]
fn spelling_order_and_repeats_survive() {
    let text = r#"{"b":1.0,"a":[1e+21,-0,"\u0041\/\ud83c"],"b":null,"\udf31":{}}"#;
    assert_eq!(Json::parse(text).unwrap().into_owned().to_string(), text);
    assert_eq!(Json::parse(&format!("\u{FEFF} {text}\r\n")).unwrap().to_string(), text);
}

#[test]
fn the_last_of_a_repeated_key_counts_and_edits_reach_them_all() {
    let mut object = Json::parse(r#"{"k":1,"x":0,"\u006b":2}"#).unwrap().into_object().unwrap();
    assert_eq!(object.get("k").unwrap().as_u64(), Some(2));
    assert_eq!(Json::from(object.clone().with("k", 3)).to_string(), r#"{"k":3,"x":0}"#);
    assert_eq!(object.remove("k").unwrap().as_u64(), Some(2));
    assert_eq!(object.len(), 1);
}

#[test]
fn lone_surrogates_stay_distinct_and_show_as_one_replacement_each() {
    let json = Json::parse(r#"["a\ud83c\n\udf31","a\ud83d\n\udf31","\ud83c\udf31","\ud83c\ud83c"]"#).unwrap();
    let texts: Vec<_> = json.as_array().unwrap().iter().map(|item| item.as_text().unwrap()).collect();
    assert_ne!(texts[0], texts[1]);
    assert_eq!(texts[0].to_str(), None);
    assert_eq!(texts[0].to_str_lossy(), "a\u{FFFD}\n\u{FFFD}");
    assert_eq!(texts[2], "🌱");
    assert_eq!(texts[3].to_str_lossy(), "\u{FFFD}\u{FFFD}");
}

#[test]
fn whole_numbers_in_any_spelling() {
    let whole = |text: &str| Json::parse(text).unwrap().as_u64();
    assert_eq!([whole("5.0"), whole("5e1"), whole("18446744073709551615")], [Some(5), Some(50), Some(u64::MAX)]);
    assert_eq!([whole("-1"), whole("1.5"), whole("1e300"), whole("18446744073709551616")], [None; 4]);
}

#[test]
fn deep_nesting_is_refused_or_kept_as_text() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(Json::parse(&deep).unwrap_err().to_string(), "JSON nested too deeply at byte 128");
    assert_eq!(Json::parse_shallow(&deep, usize::MAX).unwrap().to_string(), deep);
}

#[test]
fn a_tree_past_the_memory_limit_is_refused_but_can_be_kept_as_text() {
    // Each of these objects takes 256 bytes as a tree, so they would need 550 MiB.
    let nested = r#"{"":"#.repeat(100) + "0" + &"}".repeat(100);
    let wide = format!("[{}]", vec![nested; 22_500].join(","));
    assert!(Json::parse(&wide).unwrap_err().is_too_large());
    assert_eq!(Json::parse_shallow(&wide, 1).unwrap().as_array().unwrap().len(), 22_500);
}

#[test]
fn settings_may_be_blank_or_have_a_bom_and_faults_are_named() {
    let parse = |bytes: &[u8]| parse_settings(bytes, "settings.json".as_ref());
    assert!(parse(b"\xEF\xBB\xBF \r\n").unwrap().is_empty());
    assert_eq!(parse(b"\xEF\xBB\xBF{\"a\": 1}\r\n").unwrap().get("a").unwrap().as_u64(), Some(1));
    for (bytes, cause) in [(&b"\xFF\xFE{\0}\0"[..], "UTF-16"), (b"[]", "another kind"), (b"{\"a\":1,}", "at byte 7")] {
        let message = parse(bytes).unwrap_err().to_string();
        assert!(message.contains("settings.json") && message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(4000))]

    #[test]
    fn accepts_exactly_what_serde_json_accepts(text in r#"([\[\]{},: ]|"a"|"\\n"|"\\|1|-|\.5|0|e|true|null|é){0,9}"#) {
        let valid = serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok();
        prop_assert_eq!(Json::parse(&text).is_ok(), valid);
        prop_assert_eq!(Json::parse_shallow(&text, 1).is_ok(), valid);
    }

    #[test]
    fn numbers_are_those_of_serde_json(number in "[-+.eE0017]{1,6}") {
        let text = format!("[{number}]");
        let valid = serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok();
        prop_assert_eq!(Json::parse(&text).ok().map(|json| json.to_string()), valid.then_some(text.clone()));
    }

    #[test]
    fn long_strings_end_where_serde_json_ends_them(
        start in r#"([a-zé ]{0,40}(\\[ntr"]){0,2}(\\\\|\\/|\\u00e9)?){0,5}"#,
        odd in r#"(\\|"|\x1F|\\x|\\u12)?"#,
        end in "[f-z]{0,40}",
    ) {
        let text = format!("[\"{start}{odd}{end}\",\"{}\"]", "z".repeat(40));
        let ours = Json::parse(&text).ok().map(|json| json.as_array().unwrap()[0].as_str_lossy().unwrap().into_owned());
        let valid = serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok();
        prop_assert_eq!(ours.is_some(), valid);
        prop_assert_eq!(ours, serde_json::from_str::<[String; 2]>(&text).ok().map(|[first, _]| first));
    }

    #[test]
    fn any_string_round_trips(text in "(?s).{0,12}") {
        let written = Json::from(Text::new(&text)).to_string();
        prop_assert_eq!(serde_json::from_str::<String>(&written).unwrap(), &*text);
        prop_assert!(Json::parse(&written).unwrap() == *text);
    }
}
