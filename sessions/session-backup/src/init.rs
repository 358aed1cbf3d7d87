//! Starting a backup at a place, or joining the one that is there.

use std::path::{Path, PathBuf};

use agent_session::places::Environment;
use pwarc_core::Control;
use pwarc_core::fs::{self, Dir, Existing};
use pwarc_format::{Compression, NewEntry};
use pwarc_io::encryption::Identity;
use pwarc_io::place::{self, Place};

use crate::error::{Error, ErrorKind, Result};
use crate::keys::Key;
use crate::layout::{self, Name, Role};
use crate::objects::Objects;
use crate::settings::Settings;
use crate::state::StateFolder;

const README: &str = include_str!("place-readme.txt");

/// Where the backup and its key are, and what is left out.
#[derive(Debug, Clone)]
pub struct InitOptions {
    place: String,
    key_file: PathBuf,
    machine: Option<String>,
    exclude: Vec<PathBuf>,
    include: Vec<PathBuf>,
}

impl InitOptions {
    /// `place` is a folder or the URL of a bucket. `key_file` is made if it is missing and the place holds no backup.
    pub fn new(place: impl Into<String>, key_file: impl Into<PathBuf>) -> Self {
        Self { place: place.into(), key_file: key_file.into(), machine: None, exclude: Vec::new(), include: Vec::new() }
    }

    /// The name under which this machine's sessions are listed, in place of its host name.
    #[must_use]
    pub fn machine(self, machine: impl Into<Option<String>>) -> Self {
        Self { machine: machine.into(), ..self }
    }

    /// Leaves out the projects in or below `folder`, besides those that are left out already.
    #[must_use]
    pub fn exclude(mut self, folder: impl Into<PathBuf>) -> Self {
        self.exclude.push(folder.into());
        self
    }

    /// Undoes an earlier [`exclude`](Self::exclude) of `folder`.
    #[must_use]
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include.push(folder.into());
        self
    }
}

/// The answer to [`init`].
#[derive(Debug)]
#[non_exhaustive]
pub struct InitReport {
    /// Whether the key file was made.
    pub made_key: bool,
    /// Whether the place held a backup already.
    pub joined: bool,
    /// What this machine now keeps.
    pub settings: Settings,
}

/// Sets this machine up for the backup at a place, and starts one there if there is none. It ends by reading an object
/// back from the place with the key in the file. It can be run again, to change the options or the place.
///
/// # Errors
/// [`ErrorKind::Key`] if the place holds a backup and the key is missing or another, [`ErrorKind::Invalid`] if the key
/// would lie inside the place, and those of reading and writing.
pub fn init(
    environment: &Environment,
    options: &InitOptions,
    variables: &place::Settings,
    control: &Control,
) -> Result<InitReport> {
    let key_file = environment.resolve(&options.key_file);
    let mut address = options.place.clone();
    if !place::is_url(&address) {
        let folder = environment.resolve(&address);
        if real_path(&key_file, control)?.starts_with(real_path(&folder, control)?) {
            let message =
                format!("{} lies inside the backup, where anyone who has that could use it", key_file.display());
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        address = text_of(folder)?;
    }
    let objects = Objects { place: Place::open(&address, variables, control)? };
    let has_backup = !objects.list(layout::INDEX)?.is_empty();
    let made_key = !fs::exists(&key_file, control)?;
    if made_key && has_backup {
        let message = format!(
            "{} holds a backup, and {} is missing: copy the backup's key there",
            objects.place,
            key_file.display()
        );
        return Err(Error::new(ErrorKind::Key, message));
    }
    if made_key {
        let dir = Dir::create(key_file.parent().unwrap_or(&key_file), control)?;
        let text = Identity::generate().to_file_text();
        dir.write(key_file.file_name().unwrap_or_default(), text.as_bytes(), Existing::Refuse)?;
    }
    let key = Key::read(&key_file, control)?;
    let marker = marker_for(&key, &objects, control)?;
    let package = objects.open_whole(&marker, &key.identity, control)?;
    package.read(package.find("README")?)?;

    let folder = StateFolder::lock(environment, control)?;
    let earlier = match Settings::read(environment, control) {
        Err(error) if error.kind() == ErrorKind::NotSetUp => None,
        other => Some(other?),
    };
    let same_backup =
        earlier.as_ref().filter(|earlier| earlier.place == address && earlier.authority == key.authority());
    if same_backup.is_none() {
        folder.set_last_backup(None)?;
    }
    let machine = options.machine.clone().or_else(|| Some(earlier.as_ref()?.machine.clone()));
    let settings = Settings {
        signer: same_backup.map_or_else(|| key.new_signer(), |earlier| Ok(earlier.signer.clone()))?,
        place: address,
        key_file,
        machine: machine.unwrap_or_else(|| environment.host().name().to_owned()),
        excluded: excluded(earlier.map(|earlier| earlier.excluded).unwrap_or_default(), options, environment, control)?,
        recipient: key.identity.recipients().to_string(),
        authority: key.authority(),
        tag_key: key.tag_key.clone(),
    };
    settings.write(&folder.dir)?;
    Ok(InitReport { made_key, joined: has_backup, settings })
}

/// A marker of the backup for `key`, which is written if the place has no sound one.
fn marker_for(key: &Key, objects: &Objects, control: &Control) -> Result<Name> {
    match objects.overview(key.authority(), &key.tag_key) {
        Ok(overview) => {
            for marker in overview.markers {
                match objects.open_whole(&marker, &key.identity, control) {
                    Ok(_) => return Ok(marker),
                    Err(error) => drop(error.if_damage()?),
                }
            }
        }
        Err(error) if error.kind() == ErrorKind::NotSetUp => {}
        Err(error) => return Err(error),
    }
    if !objects.place.exists(layout::README)? {
        objects.place.put_new(layout::README, README.as_bytes())?;
    }
    let role = Role::Marker { version: layout::VERSION, authority: key.authority() };
    let entries = [NewEntry::bytes("README", layout::README, README)];
    Ok(objects
        .write(role, &Compression::default(), &key.identity.recipients(), control, |writer| writer.add(entries))?
        .0)
}

/// The folders to leave out. Each is kept as it was typed and with its links resolved, since agents record either.
fn excluded(
    mut folders: Vec<String>,
    options: &InitOptions,
    environment: &Environment,
    control: &Control,
) -> Result<Vec<String>> {
    let spellings = |folder: &PathBuf| {
        let typed = environment.resolve(folder);
        Ok::<_, Error>([text_of(real_path(&typed, control)?)?, text_of(typed)?])
    };
    for folder in &options.exclude {
        folders.extend(spellings(folder)?);
    }
    for folder in &options.include {
        let spellings = spellings(folder)?;
        folders.retain(|folder| !spellings.contains(folder));
    }
    folders.sort();
    folders.dedup();
    Ok(folders)
}

/// `path` with the links resolved in as much of it as exists.
fn real_path(path: &Path, control: &Control) -> Result<PathBuf> {
    match (fs::canonical(path, control)?, path.parent().zip(path.file_name())) {
        (Some(real), _) => Ok(real),
        (None, Some((parent, name))) => Ok(real_path(parent, control)?.join(name)),
        (None, None) => Ok(path.to_owned()),
    }
}

fn text_of(path: PathBuf) -> Result<String> {
    let invalid = |path| Error::new(ErrorKind::Invalid, format!("{} is not valid Unicode", Path::new(&path).display()));
    path.into_os_string().into_string().map_err(invalid)
}
