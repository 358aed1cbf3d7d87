//! JSON that keeps what it does not change: key order, repeated keys, number spelling and string escapes, lone
//! surrogates included. Only white space between tokens is dropped. A tree borrows from the text it was parsed from.
//!
//! ```
//! use pwarc_core::json::Json;
//!
//! let mut json = Json::parse(br#"{"z":1E5,"cut":"\ud83c","cwd":"/old"}"#)?;
//! assert_eq!(json["z"].as_u64(), Some(100_000));
//! json.as_object_mut().unwrap().set("cwd", "/new");
//! assert_eq!(json.to_string(), r#"{"z":1E5,"cut":"\ud83c","cwd":"/new"}"#);
//! # Ok::<(), pwarc_core::json::JsonError>(())
//! ```
//!
//! Strings, numbers, booleans, vectors and objects convert with `into`:
//!
//! ```
//! use pwarc_core::json::{Json, Object};
//!
//! let object = Object::new().with("name", "a").with("sizes", vec![1.into(), 2.5.into()]);
//! assert_eq!(Json::from(object).to_string(), r#"{"name":"a","sizes":[1,2.5]}"#);
//! ```

mod object;
mod parse;
mod settings;
mod string_end;
mod text;
mod value;

pub use object::Object;
pub use parse::{JsonError, MAX_DEPTH, MAX_TREE_BYTES, strip_bom};
pub use settings::parse_settings;
#[cfg(feature = "fs")]
pub use settings::read_settings;
pub use text::Text;
pub use value::{Json, Number, Raw};
