//! Finds the changes to files in the arguments of a tool call.

use pwarc_core::json::Json;

use crate::message::Edit;

/// The names that the agents' tools give to their arguments.
const PATH_KEYS: [&str; 3] = ["file_path", "path", "filePath"];
const OLD_KEYS: [&str; 3] = ["old_string", "oldText", "old_str"];
const NEW_KEYS: [&str; 3] = ["new_string", "newText", "new_str"];
const CONTENT_KEYS: [&str; 2] = ["content", "file_text"];
/// The tools that write a whole file.
const WRITING_TOOLS: [&str; 4] = ["Write", "write", "write_file", "create"];

/// Each edit holds a copy of its path, so both are bounded. A call beyond either limit is shown by its arguments.
const MAX_EDITS: usize = 2000;
const MAX_PATH: usize = 4096;

/// The edits of a call to `tool`. `source` is the text of its arguments, and `arguments` is that text parsed, if it is
/// JSON.
pub fn edits_of(tool: &str, arguments: &Json<'_>, source: &str) -> Vec<Edit> {
    let edits = if tool == "apply_patch" {
        hunks(first_string(arguments, &["input", "patch"]).as_deref().unwrap_or(source))
    } else {
        replacements(tool, arguments)
    };
    edits.unwrap_or_default()
}

fn first_string(json: &Json<'_>, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| json[key].as_str_lossy()).map(String::from)
}

fn replacements(tool: &str, arguments: &Json<'_>) -> Option<Vec<Edit>> {
    let path = first_string(arguments, &PATH_KEYS).filter(|path| path.len() <= MAX_PATH)?;
    if WRITING_TOOLS.contains(&tool) {
        return Some(vec![Edit { path, old: String::new(), new: first_string(arguments, &CONTENT_KEYS)? }]);
    }
    let replacement = |json: &Json<'_>| {
        Some(Edit { old: first_string(json, &OLD_KEYS)?, new: first_string(json, &NEW_KEYS)?, path: path.clone() })
    };
    let list = arguments["edits"].as_array().unwrap_or(std::slice::from_ref(arguments));
    if list.len() > MAX_EDITS {
        return None;
    }
    list.iter().map(replacement).collect()
}

/// The hunks of a patch in the format of `apply_patch`. A file that is deleted gives an edit with no text.
fn hunks(patch: &str) -> Option<Vec<Edit>> {
    let empty = |path: &str| Edit { path: path.to_owned(), old: String::new(), new: String::new() };
    let mut edits = Vec::new();
    for line in patch.lines() {
        let headers = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];
        if let Some(path) = headers.iter().find_map(|header| line.strip_prefix(header)) {
            edits.push(empty(path));
        } else if let Some(edit) = edits.last_mut() {
            match line.split_at_checked(1) {
                Some(("@", _)) if !(edit.old.is_empty() && edit.new.is_empty()) => {
                    let next = empty(&edit.path);
                    edits.push(next);
                }
                Some(("-", text)) => edit.old.extend([text, "\n"]),
                Some(("+", text)) => edit.new.extend([text, "\n"]),
                Some((" ", text)) => {
                    edit.old.extend([text, "\n"]);
                    edit.new.extend([text, "\n"]);
                }
                _ => {}
            }
        }
        if edits.len() > MAX_EDITS || edits.last().is_some_and(|edit| edit.path.len() > MAX_PATH) {
            return None;
        }
    }
    Some(edits)
}
