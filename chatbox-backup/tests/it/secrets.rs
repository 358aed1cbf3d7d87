//! An export without the item `key` holds no credential, and keeps everything else.

use chatbox_backup::{Backup, Item};
use pwarc_core::json::Json;
use pwarc_core::{Control, Digest};

use crate::common::*;

/// All the text that can be read from a backup.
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
    let whole = everything(&backup_of(&source, &WITH_KEYS));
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
            // Each `$` gets a different secret, so that none is removed only because it was learned from another field.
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
    for backup in [backup_of(&source, &items), merged(&[backup_of(&source, &WITH_KEYS)], &options(&items))] {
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
        let done = chatbox_backup::convert(&backup, Vec::new(), &options(&WITH_KEYS), &Control::new()).unwrap();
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

/// Store values that each reveal that `$` is a credential.
const CREDENTIAL_SOURCES: &[&str] = &[
    r#""settings":{"providers":{"p":{"apiKey":"$"}}}"#,
    r#""settings":{"proxy":"http://u:$@h.example"}"#,
    r#""settings":{"providers":{"p":{"apiHost":"https://h.example?key=$"}}}"#,
    r#""settings":{"mcp":{"servers":[{"transport":{"args":["-y","--token","$"]}}]}}"#,
    r#""settings":{"mcp":{"servers":[{"transport":{"command":"demo --token $"}}]}}"#,
    r#""settings":{"mcp":{"servers":[{"transport":{"headers":{"Authorization":"Bearer $"}}}]}}"#,
    r#""settings":{"list":[{"name":"X-Token","value":"$"}]}"#,
    r#""picture-session-settings":{"password":"$"}"#,
    r#""agent-memories":[{"id":"m","settings":{"apiKey":"$"}}]"#,
    r#""session:z":{"id":"z","name":"Z","messages":[],"settings":{"apiKey":"$"}}"#,
    r#""session:z":{"id":"z","name":"Z","messages":[],"threads":[{"messages":[],"apiKey":"$"}]}"#,
    r#""session:z":{"id":"z","name":"Z","messages":[{"errorExtra":{"headers":{"x-api-key":"$"}}}]}"#,
];

/// A store with `$` in every kind of field except what was said. `SOURCE` stands for one of [`CREDENTIAL_SOURCES`].
const COPIES_EVERYWHERE: &str = r#"{"kv":{
    "session:a":{"id":"a","name":"My $","picUrl":"https://h.example/$.png","future":{"a":["$"],"$":1},
        "backgroundImage":{"type":"url","url":"https://$.example/a.png"},"threads":[{"name":"$","messages":[]}],
        "messageForksHash":{"m":{"note":"$","lists":[]}},"messages":[{"error":"Nobody knows $ here"}]},
    "chat-session-settings":{"apiHost":"https://$.example.com/v1","iconUrl":"https://h.example/$.png","note":"a $"},
    "myCopilots":[{"id":"c","name":"$","prompt":"Say $."}],"copilot-memories":{"c":[{"id":"m","content":"$"}]},
    "agent-soul":"I know $.",SOURCE},"meta":[{"id":"a","name":"A","future":"$","sortOrder":1,"createdAt":1}]}"#;

#[test]
fn c19_a_credential_that_is_known_anywhere_leaves_through_no_other_field() {
    for (secret, credential_source) in
        ["hunter", "Zq81xv0Lp2"].into_iter().flat_map(|s| CREDENTIAL_SOURCES.iter().map(move |t| (s, t)))
    {
        let source = store(&COPIES_EVERYWHERE.replace("SOURCE", credential_source).replace('$', secret));
        let whole = [backup_of(&source, &WITH_KEYS)];
        let all = options(&KEYLESS);
        let one = options(&KEYLESS).pick_chat("a");
        for backup in [backup_of(&source, &KEYLESS), merged(&whole, &all), merged(&whole, &one)] {
            let left = everything(&backup);
            assert!(!left.to_lowercase().contains(&secret.to_lowercase()), "{credential_source}\nleft {left}");
            assert!(left.contains("My [removed]") && left.contains("Nobody knows [removed] here"), "{left}");
        }
    }
}

#[test]
fn c19_a_known_credential_is_found_in_other_spellings_but_not_inside_a_word() {
    let keys = r#"{"providers":{"a":{"apiKey":"Cat"},"b":{"apiKey":"p@ss w"},"ollama":{"apiKey":"ollama"},
        "c":{"apiKey":"abcd1234"},"d":{"apiKey":"1234wxyz"},"e":{"apiKey":"cat-flap"}}}"#;
    for (name, left) in [
        ("cat, CAT and category", "[removed], [removed] and category"),
        ("p%40ss%20w or p@ss w", "[removed] or [removed]"),
        ("温xabcd1234wxyz温", "温x[removed]温"),
        ("cat-flaps cat-flap", "[removed]-flaps [removed]"),
        ("ollama", "ollama"),
    ] {
        let chat = format!(r#"{{"id":"a","name":"{name}","messages":[]}}"#);
        let backup = backup_of(&store(&format!(r#"{{"kv":{{"settings":{keys},"session:a":{chat}}}}}"#)), &KEYLESS);
        assert_eq!(backup.chats().next().unwrap().name(), left);
    }
}

#[test]
fn c19_an_unknown_secret_in_a_host_a_picture_or_an_error_does_not_leave() {
    for (address, bare) in [
        ("https://a1b2c3d4e5f6.mcp.example:8/v1", "https://[removed].mcp.example:8/v1"),
        ("https://[removed].mcp.example:8/v1", "https://[removed].mcp.example:8/v1"),
        ("https://my-resource-eastus2.example/v1", "https://my-resource-eastus2.example/v1"),
        ("https://h.example/hunter/logo.png", "https://h.example"),
    ] {
        assert_eq!(stripped(&format!(r#"{{"apiHost":"{address}"}}"#))["apiHost"], bare);
    }
    for (error, left) in [
        ("Incorrect API key provided: hunter", "Incorrect API key provided: [removed]"),
        ("Invalid token 'hunter' given", "Invalid token '[removed]' given"),
        ("No route to https://h.example/v1/hunter?a=b.", "No route to https://h.example/v1."),
        ("Spawn failed for sesame", "Spawn failed for [removed]"),
        ("Too many tokens: 9000, limit: 8", "Too many tokens: 9000, limit: 8"),
        ("Invalid API key. Status: refused", "Invalid API key. Status: refused"),
    ] {
        let chat = format!(r#"{{"id":"a","name":"A","messages":[{{"error":"{error}"}}]}}"#);
        let source = store(&format!(r#"{{"kv":{{"settings":{{"env":{{"A":"sesame"}}}},"session:a":{chat}}}}}"#));
        assert_eq!(*at(&mut imported(&backup_of(&source, &KEYLESS)), "kv/session:a/messages/0/error"), left);
    }
}

#[test]
fn a_model_that_an_error_names_is_not_taken_for_a_key() {
    let message = r#"{"errorExtra":{"responseBody":"Too many tokens for gpt-4o-mini-2024","max_tokens":"auto"}}"#;
    let own = r#""name":"auto","settings":{"modelId":"gpt-4o-mini-2024"}"#;
    let source = store(&format!(r#"{{"kv":{{"session:a":{{"id":"a",{own},"messages":[{message}]}}}}}}"#));
    assert!(everything(&backup_of(&source, &KEYLESS)).contains(own));
}

/// A store without any credential, except for the field that replaces `SECRET`.
const HARMLESS: &str = r#"{"kv":{
    "settings":{"providers":{"deepseek":{"apiHost":"http://localhost:8421/v1"},"custom-provider-0a1b2c3d-8421":{}},SECRET},
    "myCopilots":[{"id":"copilot-0a1b2c3d-8421","name":"C","prompt":"Write a test for each key point. 无论如何",
        "picUrl":"https://cdn.example/gh/a/b@main/c.png","avatar":{"type":"url","url":"https://h.example/a@2x.png"}}],
    "copilot-memories":{"copilot-0a1b2c3d-8421":[{"id":"m","content":"Likes tea"}]},
    "session:a":{"id":"a","name":"git on localhost 1234","picUrl":"https://h.example/monkey/1a2b3c4d5e6f.png",
        "backgroundImage":{"type":"storage-key","storageKey":"picture:b"},"messages":[],
        "compactionPoints":[{"boundaryMessageId":"0a1b2c3d-8421"}],"settings":{"provider":"deepseek","modelId":"qwen-max"}}},
    "blobs":{"picture:b":"b"}}"#;

#[test]
fn a_short_or_common_key_harms_no_id_model_link_or_sentence() {
    let exported = |secret: &str| {
        let mut left = imported(&backup_of(&store(&HARMLESS.replace("SECRET", secret)), &KEYLESS));
        object(&mut left, "kv/settings").retain(|name, _| name == "providers");
        left
    };
    let keys = ["localhost", "1234", "8421", "key", "storage", "test", "prompt", "deepseek", "qwen", "copilot", "无"];
    let secrets = keys.map(|key| format!(r#""apiKey":"{key}""#));
    let expected = parse(HARMLESS.replace(",SECRET", "").as_str());
    for secret in secrets.iter().map(String::as_str).chain([r#""args":["ssh://git@h.example/a"]"#]) {
        let left = exported(secret);
        for key in ["settings", "myCopilots", "copilot-memories", "session:a"] {
            assert_same(&left["kv"][key], &expected["kv"][key], secret);
        }
    }
}

#[test]
fn c19_a_picture_or_an_identifier_still_loses_a_real_key() {
    for (field, value, left) in [
        ("picUrl", "https://u:sesame@h.example/a.png", "https://h.example/a.png"),
        ("picUrl", "https://u:a/sesame@h.example/a.png", "https://[removed]"),
        ("picUrl", "https://h.example/a@2x.png?token=sesame", "https://h.example/a@2x.png?token=[removed]"),
        ("modelId", "my-Zq81xv0Lp2", "my-[removed]"),
    ] {
        let chat = format!(r#"{{"id":"a","name":"A","{field}":"{value}","messages":[]}}"#);
        let source = store(&format!(r#"{{"kv":{{"settings":{{"apiKey":"Zq81xv0Lp2"}},"session:a":{chat}}}}}"#));
        assert_eq!(imported(&backup_of(&source, &KEYLESS))["kv"]["session:a"][field], left);
    }
}

#[test]
fn each_name_and_prompt_that_loses_a_key_is_named() {
    let source = store(&COPIES_EVERYWHERE.replace("SOURCE", CREDENTIAL_SOURCES[0]).replace('$', "Zq81xv0Lp2"));
    let exported = chatbox_backup::export(&source, Vec::new(), &options(&KEYLESS), &Control::new()).unwrap();
    let remarks = exported.remarks.iter().map(|remark| remark.replace(" what looks like a key was removed from", ""));
    let expected = [
        "myCopilots: c.name, c.prompt",
        "agent-soul: its text",
        "copilot-memories: c.m.content",
        "chat a: name, threads.0.name",
    ];
    assert_eq!(remarks.collect::<Vec<_>>(), expected);
}
