//! The calls for the store of archived sessions.

pub mod browse;
pub mod change;

use std::collections::BTreeMap;
use std::path::PathBuf;

use pwarc_store::{Agent, Environment, Store, StoreOptions};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use ts_rs::TS;

use crate::failure::Result;
use crate::job::{Job, Reply};
use crate::request::Partial;
use crate::strings::JsString;

/// The name of an agent, such as `pi`, `claude` or `codex`.
#[derive(Clone, Copy, TS)]
#[ts(type = "string")]
struct AgentName(Agent);

impl<'de> Deserialize<'de> for AgentName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Agent::from_name(&name).map(Self).ok_or_else(|| {
            let names: Vec<_> = Agent::ALL.iter().map(|agent| agent.name()).collect();
            D::Error::custom(format_args!("unknown agent {name:?}, expected one of {}", names.join(", ")))
        })
    }
}

/// The store knows a session whose id has a lone surrogate by the id with U+FFFD in its place.
fn session_ids(ids: &[JsString]) -> Vec<String> {
    ids.iter().map(|id| id.0.to_string()).collect()
}

#[derive(Deserialize, TS)]
pub struct OpenStoreRequest {
    home: PathBuf,
    cwd: PathBuf,
    env: BTreeMap<String, String>,
    #[ts(as = "Partial<StoreSettings>")]
    options: StoreSettings,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct StoreSettings {
    /// The store's folder. The default is `pwarc` in Pi's agent folder.
    store: Option<PathBuf>,
    /// Pi's sessions, flat or with one folder for each project. The default is where Pi looks.
    sessions: Option<PathBuf>,
    /// Works on the sessions of these agents only. The default is all.
    agents: Option<Vec<AgentName>>,
}

#[derive(Serialize, TS)]
pub struct StorePlaces {
    root: String,
    sessions: String,
}

pub fn open(job: &Job<'_>, request: OpenStoreRequest) -> Result<Reply<StorePlaces>> {
    let environment = Environment::new(request.home, request.cwd).with_vars(request.env);
    let StoreSettings { store, sessions, agents } = request.options;
    let mut options =
        StoreOptions::new().store(store).sessions(sessions).packages(pwarc_any::package::options(job.control()));
    if let Some(agents) = agents {
        options = options.agents(agents.iter().map(|agent| agent.0));
    }
    let store = Store::open(&environment, &options, job.control())?;
    let root = store.root().to_string_lossy().into();
    let sessions = store.sessions_root().to_string_lossy().into();
    Ok(Reply::of(&StorePlaces { root, sessions })?.with_handle(store))
}
