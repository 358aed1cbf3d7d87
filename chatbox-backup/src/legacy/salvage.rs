//! Makes valid JSON of a legacy backup that was cut short.

/// Shortens `file` to its last whole top-level value, or whole element of a top-level array, and closes the brackets.
/// Chats are in one of these two places, so no whole chat is lost and no partial one is kept.
pub fn close_after_last_whole_value(file: &mut Vec<u8>) {
    let mut depth = 0usize;
    let mut is_in_array = false;
    let mut is_in_string = false;
    let mut is_escaped = false;
    let mut whole_len = 0;
    let mut closing = "";
    for (position, &byte) in file.iter().enumerate() {
        if is_in_string {
            is_in_string = is_escaped || byte != b'"';
            is_escaped = !is_escaped && byte == b'\\';
            continue;
        }
        match byte {
            b'"' => is_in_string = true,
            b'{' | b'[' => {
                depth += 1;
                if depth == 2 {
                    is_in_array = byte == b'[';
                }
            }
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                if depth <= 1 || (depth == 2 && is_in_array) {
                    whole_len = position + 1;
                    closing = ["", "}", "]}"][depth];
                }
                if depth == 0 {
                    break;
                }
            }
            b',' if depth == 1 => {
                whole_len = position;
                closing = "}";
            }
            _ => {}
        }
    }
    file.truncate(whole_len);
    file.extend_from_slice(closing.as_bytes());
}
