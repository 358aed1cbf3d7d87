//! Where the agents keep their sessions.
//!
//! ```
//! use agent_session::places::{Environment, Layout};
//! use agent_session::{Agent, Control};
//!
//! // A program passes `std::env::home_dir()`, `current_dir()` and `vars_os()`.
//! let environment = Environment::new("/home/alice", "/home/alice/my app").with_vars([("PI_CODING_AGENT_DIR", "~/pi")]);
//! let root = environment.pi_sessions(&Control::new())?;
//! assert_eq!(root.layout(), Layout::PerProject);
//! assert!(root.folder_for(environment.cwd()).ends_with("alice/pi/sessions/--home-alice-my app--"));
//! assert!(environment.session_files(Agent::Codex, &Control::new())?.is_empty());
//! # Ok::<(), std::io::Error>(())
//! ```

pub(crate) mod environment;
pub(crate) mod folder;
mod listing;

pub use environment::Environment;
pub use listing::{FoundFiles, SessionFile};

pub use crate::agents::pi::root::{Layout, SessionsRoot, is_project_folder_name, project_folder_name};
pub use crate::files::is_compressed;
