//! Converts old messages to today's shape, as the app does when it loads them.

use pwarc_core::json::{Json, Object};

use crate::json::{items, non_empty, remove, set, string};

/// Turns `content`, `pictures` and `webBrowsing` into content parts.
pub fn message(message: &mut Json<'_>) {
    let mut parts = match remove(message, "contentParts") {
        Some(Json::Array(parts)) => parts,
        _ => Vec::new(),
    };
    let is_placeholder = |part: &Json<'_>| part["type"] == "text" && matches!(&*string(&part["text"]), "" | "...");
    if message["content"].as_text().is_some() && parts.iter().all(is_placeholder) {
        parts = vec![Object::new().with("type", "text").with("text", message["content"].clone()).into()];
        for picture in items(&message["pictures"]) {
            let sources = ["storageKey", "url"].into_iter().filter(|name| non_empty(&picture[name]).is_some());
            let part: Object<'_> = sources.map(|name| (name.into(), picture[name].clone())).collect();
            parts.extend((!part.is_empty()).then(|| part.with("type", "image").into()));
        }
    }
    if let Some(search) = remove(message, "webBrowsing").filter(|search| search.as_object().is_some()) {
        parts.insert(0, web_search(&search, &string(&message["id"])));
    }
    set(message, "contentParts", parts);
}

fn web_search<'a>(search: &Json<'a>, message_id: &str) -> Json<'a> {
    let query = items(&search["query"]).iter().map(string).collect::<Vec<_>>().join(", ");
    let found = items(&search["links"]).iter().map(|link| {
        let fields = [("title", "title"), ("link", "url"), ("snippet", "title")];
        Json::Object(fields.into_iter().map(|(new, old)| (new.into(), link[old].clone())).collect())
    });
    let args = Object::new().with("query", query);
    let part = Object::new()
        .with("type", "tool-call")
        .with("state", "result")
        .with("toolCallId", format!("web_search_{message_id}"))
        .with("toolName", "web_search")
        .with("args", args.clone())
        .with("result", args.with("searchResults", found.collect::<Vec<_>>()));
    part.into()
}
