//! An import keeps the store's keys where their host stays, and nowhere else.

use pwarc_core::json::Json;

use crate::common::*;

/// The settings of a device after it imports `incoming` as they are, and the places of the keys that it dropped.
fn after(device: &str, incoming: &str) -> (Json<'static>, Vec<String>) {
    let with = |settings| store(&format!(r#"{{"kv":{{"settings":{settings}}}}}"#));
    let device = with(device);
    let dropped = import(&backup_of(&with(incoming), &WITH_KEYS), &device).dropped_keys;
    let mut store = dump(&device);
    object(&mut store, "kv/settings").remove("memoryStateToken");
    (store["kv"]["settings"].clone(), dropped)
}

#[test]
fn c28_a_devices_own_keyless_backup_costs_it_no_key() {
    let original = read_json("secrets-off.store.json");
    for backup in [open("secrets-off.zip"), backup_of(&store_of(&original), &KEYLESS)] {
        let device = store_of(&original);
        assert!(import(&backup, &device).dropped_keys.is_empty());
        let mut found = dump(&device);
        object(&mut found, "kv/settings").remove("memoryStateToken");
        assert_same(&found, &original, "the device");
    }
}

const OPENAI: &str = r#"{"providers":{"a":{"apiKey":"SECRET","apiHost":"https://one.example/v1"}}}"#;
const DEFAULT_HOST: &str = r#"{"providers":{"a":{"apiKey":"SECRET"}}}"#;
const CUSTOM: &str = r#"{"providers":{"c":{"apiKey":"SECRET"}},"customProviders":[{"id":"c","type":"openai","defaultSettings":{"apiHost":"https://one.example"}}]}"#;
const CUSTOM_KEY: &str =
    r#"{"customProviders":[{"id":"c","defaultSettings":{"apiKey":"SECRET","apiHost":"https://one.example"}}]}"#;
const REMOTE: &str = r#"{"mcp":{"oauth":{"m":{"token":"SECRET"}},"servers":[{"id":"m","transport":{"url":"https://one.example/mcp?k=SECRET","headers":{"A":"SECRET"}}}]}}"#;
const LOCAL: &str =
    r#"{"mcp":{"servers":[{"id":"m","transport":{"command":"npx","args":["good","SECRET"],"env":{"A":"SECRET"}}}]}}"#;
const FLAT: &str = r#"{"claudeApiKey":"SECRET","claudeApiHost":"https://one.example","licenseKey":"SECRET"}"#;

#[test]
fn c28_a_key_whose_host_stays_is_kept() {
    for (device, incoming) in [
        (OPENAI, r#"{"providers":{"a":{"apiHost":"https://ONE.example:443/v2","apiKey":""}}}"#),
        (OPENAI, r#"{"providers":{"b":{"apiHost":"https://two.example"}}}"#),
        (DEFAULT_HOST, r#"{"providers":{"a":{"apiHost":"","apiPath":"/chat"}}}"#),
        (CUSTOM, "{}"),
        (r#"{"providers":{"ai-gateway":{"apiKey":"SECRET"}}}"#, r#"{"providers":{"ai-gateway":{"models":[]}}}"#),
        (r#"{"mineru":{"apiToken":"SECRET"}}"#, r#"{"mineru":{"apiToken":""}}"#),
        (CUSTOM_KEY, r#"{"customProviders":[]}"#),
        (REMOTE, r#"{"mcp":{"servers":[{"id":"m","transport":{"url":"https://one.example/sse"}}]}}"#),
        (REMOTE, r#"{"mcp":{"servers":[]}}"#),
        (LOCAL, r#"{"mcp":{"servers":[{"id":"m","transport":{"command":"npx","args":["good"]}}]}}"#),
        (FLAT, r#"{"claudeApiHost":"https://one.example","apiHost":"https://two.example","proxy":"http://p:1"}"#),
        (
            r#"{"extension":{"webSearch":{"tavilyApiKey":"SECRET"}}}"#,
            r#"{"extension":{"webSearch":{"searxngUrl":"https://two.example"}}}"#,
        ),
    ] {
        let (settings, dropped) = after(device, incoming);
        let settings = settings.to_string();
        let count = |text: &str, word| text.matches(word).count();
        assert!(dropped.is_empty() && count(&settings, "SECRET") == count(device, "SECRET"), "{incoming}: {settings}");
        assert_eq!(count(&settings.to_lowercase(), "one.example"), count(device, "one.example"), "{settings}");
    }
}

#[test]
fn c28_a_key_is_never_pointed_at_another_host() {
    let with_host =
        |host: &str| format!(r#"{{"providers":{{"a":{{"apiHost":"{host}"}},"c":{{"apiHost":"{host}"}}}}}}"#);
    let hosts = [
        "https://two.example",
        "http://one.example/v1",
        "https://one.example:8443",
        "https://one.example@two.example",
        r"https://two.example\\@one.example",
        r"https://one.example\t.two.example",
    ];
    let by_host = [OPENAI, DEFAULT_HOST, CUSTOM, CUSTOM_KEY]
        .into_iter()
        .flat_map(|device| hosts.map(|host| (device, with_host(host))));
    let others = [
        (OPENAI, r#"{"providers":{"a":{}}}"#),
        (OPENAI, r#"{"providers":{"a":{"apiHost":"https://one.example","apiPath":".two.example/"}}}"#),
        (DEFAULT_HOST, r#"{"providers":{"a":{"endpoint":"https://two.example"}}}"#),
        (DEFAULT_HOST, r#"{"customProviders":[{"id":"a","defaultSettings":{"apiHost":"https://two.example"}}]}"#),
        (
            CUSTOM,
            r#"{"customProviders":[{"id":"c","type":"openai","defaultSettings":{"apiHost":"https://two.example"}}]}"#,
        ),
        (REMOTE, r#"{"mcp":{"servers":[{"id":"m","transport":{"url":"https://two.example/mcp"}}]}}"#),
        (
            REMOTE,
            r#"{"mcp":{"servers":[{"id":"m","transport":{"url":"https://one.example/mcp"}},{"id":"m","transport":{"url":"https://two.example"}}]}}"#,
        ),
        (LOCAL, r#"{"mcp":{"servers":[{"id":"m","transport":{"command":"npx","args":["other"]}}]}}"#),
        (LOCAL, r#"{"mcp":{"servers":[{"id":"m","transport":{"command":"sh","args":["good"]}}]}}"#),
        (
            LOCAL,
            r#"{"mcp":{"servers":[{"id":"m","transport":{"command":"npx","args":["good"],"env":{"URL":"two.example"}}}]}}"#,
        ),
        (r#"{"openaiKey":"SECRET"}"#, r#"{"apiHost":"https://two.example"}"#),
        (
            r#"{"azureApikey":"SECRET","azureEndpoint":"https://one.example"}"#,
            r#"{"azureEndpoint":"https://two.example"}"#,
        ),
        (r#"{"proxy":"http://u:SECRET@one.example"}"#, r#"{"proxy":"http://two.example"}"#),
        (
            r#"{"extension":{"documentParser":{"mineru":{"apiToken":"SECRET"}}}}"#,
            r#"{"extension":{"documentParser":{"mineru":{"apiHost":"https://two.example"}}}}"#,
        ),
    ];
    for (device, incoming) in by_host.chain(others.map(|(device, incoming)| (device, incoming.to_owned()))) {
        let (settings, dropped) = after(device, &incoming);
        assert!(!settings.to_string().contains("SECRET") && !dropped.is_empty(), "{device} + {incoming}: {settings}");
    }
}

#[test]
fn a_key_in_the_backup_wins_and_is_not_mixed_with_the_old_login() {
    let device =
        r#"{"providers":{"a":{"accessKey":"old","secretKey":"old","sessionToken":"old"},"b":{"apiKey":"kept"}}}"#;
    let (settings, _) = after(device, r#"{"providers":{"a":{"accessKey":"new","secretKey":"new"}}}"#);
    assert_eq!(
        settings.to_string(),
        r#"{"providers":{"a":{"accessKey":"new","secretKey":"new"},"b":{"apiKey":"kept"}}}"#
    );
}

#[test]
fn a_chat_that_grew_keeps_its_own_key() {
    let chat = |messages| {
        store(&format!(
            r#"{{"kv":{{"session:a":{{"id":"a","name":"A","messages":[{messages}],"settings":{{"openaiKey":"SECRET"}}}}}}}}"#
        ))
    };
    let device = chat("");
    assert_eq!(import(&backup_of(&chat(r#"{"id":"1"}"#), &KEYLESS), &device).replaced, 1);
    assert_eq!(dump(&device)["kv"]["session:a"]["settings"]["openaiKey"], "SECRET");
}

#[test]
fn a_chat_that_grew_keeps_the_keys_of_its_threads() {
    let thread = |id: &str, message: &str, host: &str| {
        let settings = format!(r#"{{"openaiKey":"KEY-{message}","apiHost":"https://{host}.example"}}"#);
        format!(r#"{{{id}"messages":[{{"id":"{message}"}}],"settings":{settings}}}"#)
    };
    let chat = |threads: &[String]| {
        let threads = threads.join(",");
        store(&format!(r#"{{"kv":{{"session:a":{{"id":"a","name":"A","messages":[],"threads":[{threads}]}}}}}}"#))
    };
    let named = thread(r#""id":"t","#, "1", "one");
    let nameless = thread("", "2", "one");
    let device = chat(&[named.clone(), nameless.clone(), thread(r#""id":"u","#, "3", "one")]);
    let grown = chat(&[thread(r#""id":"v","#, "4", "one"), thread(r#""id":"u","#, "3", "two"), nameless, named]);
    let done = import(&backup_of(&grown, &KEYLESS), &device);
    assert_eq!(done.replaced, 1);
    assert_eq!(done.dropped_keys, ["session:a.threads.u.settings.openaiKey"]);
    let found = dump(&device);
    let threads = found["kv"]["session:a"]["threads"].as_array().unwrap();
    let keys: Vec<_> = threads.iter().map(|thread| thread["settings"]["openaiKey"].to_string()).collect();
    assert_eq!(keys, ["null", "null", r#""KEY-2""#, r#""KEY-1""#]);
}

#[test]
fn a_merge_names_each_key_that_it_leaves_out() {
    let backup = |key: &str, host: &str| {
        let provider = format!(r#"{{"apiKey":"{key}","apiHost":"https://{host}.example"}}"#);
        let settings = format!(r#"{{"memoryStateToken":"{key}{host}","providers":{{"a":{provider}}}}}"#);
        backup_of(&store(&format!(r#"{{"kv":{{"settings":{settings}}}}}"#)), &WITH_KEYS)
    };
    for (key, host, items, count) in [
        ("", "two", &WITH_KEYS[..], 1),
        ("OTHER", "two", &WITH_KEYS, 1),
        ("OTHER", "one", &WITH_KEYS, 1),
        ("SECRET", "one", &WITH_KEYS, 0),
        ("", "one", &WITH_KEYS, 0),
        ("", "two", &KEYLESS, 0),
    ] {
        let backups = [backup(key, host), backup("SECRET", "one")];
        let mut remarks =
            chatbox_backup::merge(&backups, Vec::new(), &options(items), &pwarc_core::Control::new()).unwrap().remarks;
        let names_host = remarks.pop_if(|remark| remark.contains("left out providers.a.apiHost")).is_some();
        assert_eq!(names_host, host == "two");
        assert_eq!(remarks.len(), count, "{key} at {host}: {remarks:?}");
        assert!(remarks.iter().all(|remark| remark.contains("settings.providers.a.apiKey of backup 2")), "{remarks:?}");
    }
}
