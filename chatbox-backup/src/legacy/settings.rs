//! Converts the flat settings of old files, such as `openaiKey`, to today's settings for each provider.

use pwarc_core::Digest;
use pwarc_core::json::{Json, Object};

use crate::json::{self, is_blank, items, non_empty};

/// The last `configVersion` whose settings are flat.
pub const LAST_FLAT: u64 = 9;

/// A built-in provider: its id, the flat field that holds its model, and pairs of a new field and the flat field that
/// it comes from.
type Provider = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const PROVIDERS: [Provider; 14] = [
    ("openai", "model", &[("apiHost", "apiHost"), ("apiKey", "openaiKey")]),
    (
        "azure",
        "azureDeploymentName",
        &[
            ("apiKey", "azureApikey"),
            ("endpoint", "azureEndpoint"),
            ("dalleDeploymentName", "azureDalleDeploymentName"),
            ("apiVersion", "azureApiVersion"),
        ],
    ),
    ("claude", "claudeModel", &[("apiKey", "claudeApiKey"), ("apiHost", "claudeApiHost")]),
    ("gemini", "geminiModel", &[("apiKey", "geminiAPIKey"), ("apiHost", "geminiAPIHost")]),
    ("ollama", "ollamaModel", &[("apiHost", "ollamaHost")]),
    ("lm-studio", "lmStudioModel", &[("apiHost", "lmStudioHost")]),
    ("deepseek", "deepseekModel", &[("apiKey", "deepseekAPIKey")]),
    ("siliconflow", "siliconCloudModel", &[("apiKey", "siliconCloudKey")]),
    ("groq", "groqModel", &[("apiKey", "groqAPIKey")]),
    ("xAI", "xAIModel", &[("apiKey", "xAIKey")]),
    ("perplexity", "perplexityModel", &[("apiKey", "perplexityApiKey")]),
    ("chatglm-6b", "chatglmModel", &[("apiKey", "chatglmApiKey")]),
    ("chatbox-ai", "chatboxAIModel", &[]),
    ("custom", "model", &[]),
];

/// Upgrades the app's settings from `version`.
pub fn upgrade(settings: &mut Json<'static>, version: u64) {
    // A file without a version counts as 0, and may be of any age.
    if version <= LAST_FLAT && settings["providers"].is_null() {
        add_providers(settings);
    }
    if version <= 10 && settings["fontSize"].as_u64() == Some(16) {
        json::set(settings, "fontSize", 14);
    }
}

fn add_providers(settings: &mut Json<'static>) {
    let mut providers = Object::new();
    for (id, _, fields) in PROVIDERS {
        let mut provider = renamed(settings, fields);
        match id {
            "openai" => {
                add_models(&mut provider, &settings["openaiCustomModel"], &settings["openaiCustomModelOptions"])
            }
            "azure" => add_models(&mut provider, &Json::Null, &settings["azureDeploymentNameOptions"]),
            _ => {}
        }
        if provider.iter().any(|(_, value)| !is_blank(value)) {
            providers.push(id, provider);
        }
    }
    for (index, old) in json::named_mut(settings, "customProviders").flat_map(json::items_mut).enumerate() {
        // The id is derived from the provider, so that converting the same file twice gives the same id.
        let digest = Digest::of(format!("{index} {} {}", old["id"], old["name"]).as_bytes());
        let id = format!("custom-provider-{}", crate::blob::uuid(&digest.to_string()));
        let fields = [("apiKey", "key"), ("apiHost", "host"), ("apiPath", "path"), ("useProxy", "useProxy")];
        let mut provider = renamed(old, &fields);
        add_models(&mut provider, &old["model"], &old["modelOptions"]);
        providers.push(id.clone(), provider);
        let name = old["name"].as_text().cloned().unwrap_or_default();
        *old = Object::new().with("id", id).with("name", name).with("isCustom", true).with("type", "openai").into();
    }
    json::set(settings, "providers", providers);
}

/// The `fields` that `old` has, under their new names.
fn renamed(old: &Json<'static>, fields: &[(&'static str, &str)]) -> Object<'static> {
    let present = fields.iter().filter(|(_, flat)| !old[flat].is_null());
    present.map(|(new, flat)| ((*new).into(), old[flat].clone())).collect()
}

fn add_models(provider: &mut Object<'static>, chosen: &Json<'static>, options: &Json<'static>) {
    let mut models: Vec<Json<'static>> = Vec::new();
    for id in [chosen].into_iter().chain(items(options)).filter_map(non_empty) {
        let model = Object::new().with("modelId", id.clone()).into();
        if !models.contains(&model) {
            models.push(model);
        }
    }
    if !models.is_empty() {
        provider.push("models", models);
    }
}

/// Upgrades a chat's own settings. Missing values come from the `global` flat settings. If a value is missing and the
/// file has no global settings, the chat is left as it is, as Chatbox does.
pub fn upgrade_chat(chat: &mut Json<'_>, global: &Json<'static>) {
    let own = chat["settings"].clone().into_owned();
    if own.get("provider").is_some() || own.get("modelId").is_some() || global.get("providers").is_some() {
        return;
    }
    let is_chat = chat["type"].is_null() || chat["type"] == "chat";
    let upgraded = if is_chat { chat_settings(&own, global) } else { picture_settings(&own, global) };
    if let Some(mut upgraded) = upgraded {
        upgraded.retain(|_, value| !value.is_null());
        json::set(chat, "settings", upgraded);
    }
}

fn chat_settings(own: &Json<'static>, global: &Json<'static>) -> Option<Object<'static>> {
    let either = |name: &str| match &own[name] {
        Json::Null => global.as_object().map(|_| global[name].clone()),
        value => Some(value.clone()),
    };
    let provider = either("aiProvider")?;
    let model_field = PROVIDERS.iter().find(|(id, ..)| provider == *id).map_or("model", |(_, field, _)| field);
    let mut settings = Object::new().with("provider", provider).with("modelId", either(model_field)?);
    for name in ["maxContextMessageCount", "temperature", "topP"] {
        settings.push(name, either(name)?);
    }
    Some(settings)
}

fn picture_settings(own: &Json<'static>, global: &Json<'static>) -> Option<Object<'static>> {
    global.as_object()?;
    let provider = ["openai", "azure"].into_iter().find(|id| global["aiProvider"] == *id).unwrap_or("chatbox-ai");
    let mut settings = Object::new().with("provider", provider).with("modelId", "DALL-E-3");
    for (name, default) in [("imageGenerateNum", 3.into()), ("dalleStyle", "vivid".into())] {
        settings.push(name, if own[name].is_null() { default } else { own[name].clone() });
    }
    Some(settings)
}
