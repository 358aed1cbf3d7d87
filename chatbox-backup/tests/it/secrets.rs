//! Nothing that opens an account leaves without the item `key`, and everything else does.

use chatbox_backup::{Backup, Item};
use pwarc_core::json::Json;
use pwarc_core::{Control, Digest};

use crate::common::*;

/// Everything that a backup gives away.
fn everything(backup: &Backup) -> String {
    imported(backup).to_string() + &backup.manifest().unwrap().to_json()
}

fn stripped(settings: &str) -> Json<'static> {
    let mut store = imported(&backup_of(&store(&format!(r#"{{"kv":{{"settings":{settings}}}}}"#)), &KEYLESS));
    object(&mut store, "kv/settings").remove("memoryStateToken");
    store["kv"]["settings"].clone()
}

#[test]
fn c19_none_of_the_planted_secrets_leaves() {
    let source = store_of(&read_json("secrets-off.store.json"));
    for items in [&KEYLESS[..], &[Item::Conversations]] {
        let inputs = ["secrets-off.zip", "secrets-on.zip", "legacy/v5-array.json", "legacy/v9-keys-stale-array.json"];
        for backup in
            inputs.map(|name| merged(&[open(name)], &options(items))).into_iter().chain([backup_of(&source, items)])
        {
            assert!(!everything(&backup).contains("FAKE-SECRET"), "{}", everything(&backup));
        }
    }
    let whole = everything(&backup_of(&source, &WHOLE));
    let has = |number: u32| {
        whole.contains(&format!("FAKE-SECRET-{number}\"")) || whole.contains(&format!("FAKE-SECRET-{number}@"))
    };
    assert!((4..=27).chain(101..=117).all(has) && !(1..=3).any(has));
}

/// Settings with a secret at `$`.
const PLACES: &[&str] = &[
    r#"{"APIKEY":"$","api_key":"$","x-api-key":"$","mistralApiKey2":"$","openaiKeys":["$"],"accesstoken":"$"}"#,
    r#"{"Password":"$","proxyPass":"$","db_pwd":"$","clientSecret":"$","githubPAT":"$","jwt":"$","accessCode":"$"}"#,
    r#"{"authorization":"$","cookie":"$","credentials":{"a":"$"},"privateKey":"$","licence":"$","密钥":"$"}"#,
    r#"{"api\u004bey":"$","apiKey":"$","apiKey":"$","storageKey":"$","sync":{"webdav":[{"auth":["$"]}]}}"#,
    r#"{"providers":{"a":{"anything":"$","extra":{"note":"$"},"customHeaders":{"X-Org":"$"}},"b":"$"}}"#,
    r#"{"providers":{"a":{"models":[{"modelId":"m","apiKey":"$"}],"apiPath":"/v1/chat?k=$"}}}"#,
    r#"{"providers":{"a":{"apiHost":"https://$@h.example"},"b":{"apiHost":"u:$@h.example/v1"},"c":{"endpoint":"https://h.example?code=$"}}}"#,
    r#"{"providers":{"a":{"apiHost":"https://h.example/key/$/v1"},"b":{"apiHost":"https://h.example/#$"},"c":{"apiHost":"h.example $"}}}"#,
    r#"{"proxy":"socks5://u:p@$@h:1","httpProxy":"u:$@h:1","a":{"proxy":"h.example:80:u:$"},"b":{"proxy":"http://u:x/$@h"}}"#,
    r#"{"proxy":"http://u:$#x@h","b":{"proxy":"http://u:$/x@h"},"c":{"proxy":"http=a:1;https=u:$@b:2"},"d":{"proxy":{"user":"u","pass":"$"}}}"#,
    r#"{"ollamaHost":"HTTP://u:$@[::1]:1","whatever":"postgres://u:$@db/x","other":"https://h.example/a?sig=$"}"#,
    r#"{"customProviders":[{"id":"a","host":"https://u:$@h","path":"/c?key=$","urls":{"website":"https://h.example?t=$"}}]}"#,
    r#"{"mcp":{"servers":[{"transport":{"type":"stdio","command":"demo","args":["$","--k=$","-H","A: $"],"headers":{"a":"$"}}}]}}"#,
    r#"{"mcp":{"servers":[{"transport":{"command":"npx","args":["-y","mcp-remote","https://h/$","$"]}}]}}"#,
    r#"{"mcp":{"servers":[{"transport":{"command":"demo --token $"}},{"transport":{"command":"T=$ demo","args":"$"}}]}}"#,
    r#"{"mcp":{"servers":[{"env":{"a":"$"},"transport":{"type":"http","url":"https://h.example/mcp/$/sse","env":["A=$"]}}]}}"#,
    r#"{"mcpServers":{"a":{"command":"demo","args":["$"],"env":{"A":"$"}}}}"#,
    r#"{"extension":{"webSearch":{"braveApiKey":"$","exa":{"value":"$"},"searxngUrl":"https://u:$@h"}}}"#,
    r#"{"list":[{"name":"Authorization","value":"$"},{"key":"A","value":"$"},["X-Token","$"]]}"#,
    r#"{"body":"{\"api_key\":\"$\"}","note":"use token=$ here","curl":"curl --api-key $ https://u:$@h/"}"#,
    r#"{"note":"-----BEGIN PRIVATE KEY-----\n$","other":"sk-abcdefghijklm$","blob":"0a1b2c3d4e5f6a7b8c9d0e1f$"}"#,
];

#[test]
fn c19_secrets_in_other_fields_and_spellings_do_not_leave() {
    for secret in ["FAKE-SECRET-9", "hunter", "Zq81xv0Lp2"] {
        for place in PLACES {
            // Each gets a secret of its own, so that none is found only because another gave it away.
            let settings = place.split('$').enumerate().map(|(at, part)| {
                if at == 0 { part.to_owned() } else { format!("{secret}{}{part}", "x".repeat(at).replace("xx", "y")) }
            });
            let settings = settings.collect::<String>();
            let chat = format!(
                r#"{{"id":"a","name":"A","messages":[],"settings":{settings},"threads":[{{"messages":[],"settings":{settings}}}]}}"#
            );
            let copilots = format!(r#"[{{"id":"c","settings":{settings}}}]"#);
            for (key, value) in [
                ("settings", &settings),
                ("chat-session-settings", &settings),
                ("session:a", &chat),
                ("myCopilots", &copilots),
            ] {
                let left = everything(&backup_of(&store(&format!(r#"{{"kv":{{"{key}":{value}}}}}"#)), &KEYLESS));
                assert!(!left.contains(secret), "{key} = {value}\nleft {left}");
            }
        }
    }
}

#[test]
fn c19_errors_are_cleaned_everywhere_and_what_was_said_never_is() {
    let said = r#""contentParts":[{"type":"text","text":"my apiKey=k9k9k9k9k9"},{"type":"tool-call","args":{"token":"k9k9k9k9k9"}}]"#;
    let message = format!(
        r#"{{{said},"error":"Refused k9k9k9k9k9.","errorExtra":{{"aiProvider":"a","status":401,"host":"leak","request":{{"x":"leak"}}}}}}"#
    );
    let list = format!(r#""messages":[{message}]"#);
    let source = store(&format!(
        r#"{{"kv":{{"settings":{{"providers":{{"a":{{"apiKey":"k9k9k9k9k9"}}}}}},
        "session:a":{{"id":"a","name":"A",{list},"threads":[{{{list}}}],"messageForksHash":{{"m":{{"lists":[{{{list}}}]}}}}}}}}}}"#
    ));
    let left = everything(&backup_of(&source, &[Item::Conversations]));
    let clean = format!(r#"{{{said},"error":"Refused [removed].","errorExtra":{{"aiProvider":"a","status":401}}}}"#);
    assert_eq!(left.matches(&clean).count(), 3, "{left}");
}

#[test]
fn settings_that_open_nothing_stay() {
    let settings = r#"{"theme":2,"maxTokens":4096,"showTokenCount":true,"licenseActivationMethod":"login","future":{"a":["b"]},
        "defaultPrompt":"Explain the key ideas: be brief. See https://example.com/a?b=c","shortcuts":{"quickToggle":"Alt+`"},
        "proxy":"http://127.0.0.1:7890","defaultChatModel":{"provider":"portkey","model":"ft:gpt-4o:acme@2024"},
        "providers":{"portkey":{"apiHost":"https://api.example.com/compatible-mode/v1beta/","apiPath":"/chat/completions",
        "useProxy":false,"activeAuthMode":"oauth","region":"us-east-1","excludedModels":["a"],
        "models":[{"modelId":"qwen3-235b-a22b","capabilities":["vision"],"contextWindow":8,"maxOutput":4}]},
        "azure":{"endpoint":"https://a.example.com/openai?api-version=2024-05-01-preview","apiVersion":"2024-05-01"}},
        "extension":{"webSearch":{"provider":"bing","tavilySearchDepth":"basic"}},
        "mcp":{"enabledBuiltinServers":["fetch"],"servers":[{"id":"a","name":"Files","enabled":true,
        "transport":{"type":"stdio","command":"npx","args":["-y","@scope/server-files"]}},
        {"id":"b","name":"Web","transport":{"type":"http","url":"https://mcp.example.com/v1/mcp"}}]}}"#;
    assert_same(&stripped(settings), &parse(settings), "harmless settings");
}

#[test]
fn an_address_keeps_its_host() {
    for (address, bare) in [
        ("https://u:p@h.example:8/v1?key=1#2", "https://h.example:8/v1"),
        ("https://h.example/@scope/a", "https://h.example"),
        ("https://h.example/v1?mail=a@b.example", "https://h.example/v1"),
        ("https://gateway.example/v1/0a1b2c3d4e/openai", "https://gateway.example/v1"),
    ] {
        assert_eq!(stripped(&format!(r#"{{"apiHost":"{address}"}}"#))["apiHost"], bare);
    }
}

#[test]
fn c19_an_error_does_not_quote_what_the_settings_lose() {
    let settings = r#"{"providers":{"a":{"apiKey":"LEAK0001","apiHost":"https://h.example/v1/LEAK0002?code=LEAK0003"}},
        "mcp":{"servers":[{"transport":{"command":"x","args":["-k=LEAK0004"],"env":{"A":"LEAK0005","B":"gpt-4o-mini"}}}]}}"#;
    let message = r#"{"error":"No https://h.example/v1/LEAK0002?code=LEAK0003 for x (LEAK0004), LEAK0005. Trace a1b2c3d4",
        "status":[{"type":"retrying","error":"Refused LEAK0001"}]}"#;
    let chat = format!(r#"{{"id":"a","name":"A","settings":{{"modelId":"gpt-4o-mini"}},"messages":[{message}]}}"#);
    let source = store(&format!(r#"{{"kv":{{"settings":{settings},"session:a":{chat}}}}}"#));
    let items = [Item::Conversations];
    for backup in [backup_of(&source, &items), merged(&[backup_of(&source, &WHOLE)], &options(&items))] {
        let left = everything(&backup);
        assert!(!left.contains("LEAK") && left.contains("[removed]. Trace a1b2c3d4"), "{left}");
        assert!(left.contains(r#""modelId":"gpt-4o-mini""#), "{left}");
    }
}

#[test]
fn the_tokens_of_memories_are_no_credentials() {
    let source = store(r#"{"kv":{"copilot-memory-state-tokens":[{"id":"c","token":"t"}]}}"#);
    let backup = backup_of(&source, &KEYLESS);
    let written = backup.manifest().unwrap().files().next().unwrap();
    assert_eq!(written.checksum, Digest::of(br#"{"copilot-memory-state-tokens":[{"id":"c","token":"t"}]}"#));
}

#[test]
fn keys_are_not_promised_from_a_backup_that_was_made_without_them() {
    let legacy = |items: &str| {
        Backup::from_source(format!(r#"{{"configVersion":15,"settings":{{}}{items}}}"#).into_bytes()).unwrap()
    };
    for (backup, has_keys) in [
        (open("secrets-on.zip"), true),
        (open("secrets-off.zip"), false),
        (legacy(""), true),
        (legacy(r#","__exported_items":["setting","key"]"#), true),
        (legacy(r#","__exported_items":["setting"]"#), false),
    ] {
        let done = chatbox_backup::convert(&backup, Vec::new(), &options(&WHOLE), &Control::new()).unwrap();
        let is_warned = done.remarks.iter().any(|remark| remark.contains("keep it private"));
        assert_eq!((done.items.contains(&Item::Keys), is_warned), (has_keys, !has_keys));
    }
}

#[test]
fn c19_a_path_keeps_only_the_words_of_known_apis() {
    for (path, bare) in [
        ("/hunter/v1", ""),
        ("/v1/opensesame/chat", "/v1"),
        ("/api/x7", "/api"),
        ("/openai-hunter", ""),
        ("/api/paas/v4/chat/completions", "/api/paas/v4/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/"),
    ] {
        let settings =
            |path| format!(r#"{{"providers":{{"a":{{"apiHost":"https://h.example{path}","apiPath":"{path}"}}}}}}"#);
        assert_eq!(stripped(&settings(path)).to_string(), settings(bare));
    }
}
