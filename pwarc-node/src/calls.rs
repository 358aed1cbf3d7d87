//! The table of calls.

use serde::de::DeserializeOwned;
use ts_rs::TS;

use crate::failure::Result;
use crate::job::{Answer, Job, Reply};
use crate::{chatbox, package, store, verify};

type Run = dyn Fn(&Job<'_>) -> Result<Answer>;

pub struct Call {
    pub name: &'static str,
    pub run: Box<Run>,
    /// Adds the call to the TypeScript declarations.
    #[cfg(test)]
    pub declare: fn(&mut crate::declarations::Declarations, &str),
}

pub fn all() -> Vec<Call> {
    vec![
        call("verify", verify::verify),
        call("generateKey", package::write::generate_key),
        call("pack", package::write::pack),
        call("remove", package::write::remove),
        call("unpack", package::read::unpack),
        call("open", package::read::open),
        call("read", package::read::read),
        call("openStream", package::stream::open),
        call("nextChunk", package::stream::next_chunk),
        call("openStore", store::open),
        call("status", store::browse::status),
        call("list", store::browse::list),
        call("search", store::browse::search),
        call("conversation", store::browse::conversation),
        call("readSession", store::browse::read),
        call("planArchive", store::change::plan_archive),
        call("archive", store::change::archive),
        call("restore", store::change::restore),
        call("planDelete", store::change::plan_delete),
        call("applyDelete", store::change::apply_delete),
        call("openBackup", chatbox::read::open),
        call("chat", chatbox::read::chat),
        call("value", chatbox::read::value),
        call("resource", chatbox::read::resource),
        call("writeBackup", chatbox::write::write),
        call("convert", chatbox::write::convert),
        call("merge", chatbox::write::merge),
        call("panic", panic),
    ]
}

fn call<Request: DeserializeOwned + TS + 'static, Value: TS + 'static>(
    name: &'static str,
    function: fn(&Job<'_>, Request) -> Result<Reply<Value>>,
) -> Call {
    Call {
        name,
        run: Box::new(move |job| Ok(function(job, job.request()?)?.0)),
        #[cfg(test)]
        declare: crate::declarations::Declarations::add_call::<Request, Value>,
    }
}

/// Lets a test show that a panic becomes an error. The package's interface does not lead here.
fn panic(_: &Job<'_>, message: String) -> Result<Reply<()>> {
    panic!("{message}")
}
