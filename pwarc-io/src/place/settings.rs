//! The environment, as a value.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;

/// The environment variables that lead to credentials, regions and endpoints. The default holds none.
///
/// | URL | Credentials, in this order | Another server |
/// |---|---|---|
/// | `s3://` | `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`; the profile `AWS_PROFILE` in `~/.aws` | `AWS_ENDPOINT_URL` |
/// | `gs://` | `GOOGLE_OAUTH_ACCESS_TOKEN`; `GOOGLE_APPLICATION_CREDENTIALS`; gcloud's default file | `STORAGE_EMULATOR_HOST` |
/// | `az://` | `AZURE_STORAGE_ACCOUNT` with `AZURE_STORAGE_KEY` or `AZURE_STORAGE_SAS_TOKEN` | `AZURE_STORAGE_ENDPOINT` |
#[derive(Clone, Default)]
pub struct Settings {
    vars: HashMap<OsString, OsString>,
}

impl Settings {
    /// Takes the variables, such as those of [`std::env::vars_os`]. The home folder is `HOME` or `USERPROFILE`.
    pub fn from_vars(vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        // Windows ignores the letter case of a variable's name.
        let usual_name = |name: OsString| if cfg!(windows) { name.to_ascii_uppercase() } else { name };
        Self { vars: vars.into_iter().map(|(name, value)| (usual_name(name.into()), value.into())).collect() }
    }
}

#[cfg(feature = "object-storage")]
impl Settings {
    /// The value of the first of `names` that is set and not blank.
    pub(super) fn text(&self, names: &[&str]) -> Option<String> {
        let value = |name: &&str| Some(self.vars.get(std::ffi::OsStr::new(name))?.to_str()?.trim().to_owned());
        names.iter().filter_map(value).find(|value| !value.is_empty())
    }

    pub(super) fn path(&self, name: &str) -> Option<std::path::PathBuf> {
        self.vars.get(std::ffi::OsStr::new(name)).filter(|value| !value.is_empty()).map(Into::into)
    }

    pub(super) fn in_home(&self, relative: &str) -> Option<std::path::PathBuf> {
        Some(self.path("HOME").or_else(|| self.path("USERPROFILE"))?.join(relative))
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("vars", &self.vars.len()).finish()
    }
}
