//! Generates `js/generated.ts`, the TypeScript types of all requests and replies.

use std::collections::BTreeMap;
use std::path::Path;

use ts_rs::{Config, TS, TypeVisitor};

use crate::calls;
use crate::failure::ErrorCode;
use crate::progress::Progress;
use crate::request::Keys;

const HEAD: &str = "// Generated from the Rust types by `UPDATE_TYPES=1 cargo test -p pwarc-node`. Do not edit.\n";

pub struct Declarations {
    config: Config,
    /// The declaration of each type, by its name.
    types: BTreeMap<String, String>,
    calls: String,
}

impl Declarations {
    pub fn add_call<Request: TS + 'static, Value: TS + 'static>(&mut self, name: &str) {
        self.visit::<Request>();
        self.visit::<Value>();
        let request = Request::name(&self.config);
        let value = Value::name(&self.config);
        self.calls += &format!("  {name}: {{ request: {request}; value: {value} }};\n");
    }
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        T::visit_generics(self);
        // Only the types that derive `TS` have a path, and need a declaration.
        if T::output_path().is_none() {
            return;
        }
        let name = T::ident(&self.config);
        let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
        match self.types.insert(name.clone(), declaration.clone()) {
            Some(earlier) => assert_eq!(earlier, declaration, "two types are called {name}"),
            None => T::visit_dependencies(self),
        }
    }
}

fn generate() -> String {
    let config = Config::new().with_large_int("number");
    let mut declarations = Declarations { config, types: BTreeMap::new(), calls: String::new() };
    declarations.visit::<ErrorCode>();
    declarations.visit::<Keys>();
    declarations.visit::<Progress>();
    for call in calls::all() {
        (call.declare)(&mut declarations, call.name);
    }
    let types: Vec<_> = declarations.types.into_values().collect();
    let text = format!("{HEAD}\n{}\nexport interface Calls {{\n{}}}\n", types.join("\n"), declarations.calls);
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[test]
fn the_typescript_types_are_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("js/generated.ts");
    let generated = generate();
    if std::env::var_os("UPDATE_TYPES").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    let saved = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    assert!(saved == generated, "run `UPDATE_TYPES=1 cargo test -p pwarc-node` to update {}", path.display());
}
