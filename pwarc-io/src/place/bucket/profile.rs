//! A profile of the AWS command: its section in `~/.aws/config` and in `~/.aws/credentials`.

use std::collections::HashMap;
use std::path::PathBuf;

use pwarc_core::fs::{File, optional};
use pwarc_core::{Control, Limit};

use crate::Result;
use crate::place::settings::Settings;

const FILE_SIZE: Limit = Limit::new("the size of an AWS settings file", 16 << 20);

pub(super) struct Profile {
    pub name: String,
    values: HashMap<String, String>,
}

impl Profile {
    /// Reads the profile that `AWS_PROFILE` names, or the default one. One that does not exist is empty.
    pub fn read(settings: &Settings, control: &Control) -> Result<Self> {
        let name = settings.text(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]).unwrap_or_else(|| "default".to_owned());
        let mut profile = Self { name, values: HashMap::new() };
        let config = settings.path("AWS_CONFIG_FILE").or_else(|| settings.in_home(".aws/config"));
        let credentials = settings.path("AWS_SHARED_CREDENTIALS_FILE").or_else(|| settings.in_home(".aws/credentials"));
        // The credentials file comes second, because its values win.
        for path in [config, credentials] {
            profile.take_section(&read_text(path, control)?);
        }
        Ok(profile)
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.values.get(key).cloned()
    }

    fn take_section(&mut self, text: &str) {
        let mut is_ours = false;
        // A key with no value starts a group, whose members are indented further and are not the profile's own.
        let mut group_indent = None;
        for line in text.trim_start_matches('\u{FEFF}').lines() {
            let indent = line.len() - line.trim_start().len();
            let line = line.trim();
            if line.is_empty() || line.starts_with(['#', ';']) || group_indent.is_some_and(|group| indent > group) {
                continue;
            }
            group_indent = None;
            if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let section = section.trim();
                is_ours = section.strip_prefix("profile ").unwrap_or(section).trim() == self.name;
            } else if let Some((key, value)) = line.split_once('=') {
                if value.is_empty() {
                    group_indent = Some(indent);
                } else if is_ours {
                    self.values.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
                }
            }
        }
    }
}

fn read_text(path: Option<PathBuf>, control: &Control) -> Result<String> {
    let opened = match path {
        // Users turn a file off by naming the null device.
        Some(path) if path.as_os_str() != "/dev/null" => optional(File::open(path, control))?,
        _ => None,
    };
    let bytes = opened.map(|file| file.read_all(FILE_SIZE)).transpose()?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
