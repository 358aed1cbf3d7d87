//! Writing and reading the encrypted objects of a place, each with its parity.

use std::sync::Arc;

use pwarc_core::{Control, Digest, Limit, ReadAt, Span};
use pwarc_format::{Compression, Options, Package, Summary, Writer};
use pwarc_io::encryption::{Decrypted, Encryptor, Identity, Recipients};
use pwarc_io::parity::{self, Parity, Soundness};
use pwarc_io::place::Place;

use crate::error::{Error, ErrorKind, Result};
use crate::keys::{PublicKey, Purpose, TagKey};
use crate::layout::{self, Forgotten, Name, Role, Tombstone};

const PARITY_PERCENT: u32 = 5;
/// No object that this crate writes comes near this size.
const OBJECT_SIZE: Limit = Limit::new("the size of an object of a backup", 256 << 20);
/// An object up to this size is fetched whole, which takes fewer requests than fetching parts of it.
const FETCHED_WHOLE: u64 = 1 << 20;

/// A package inside an encrypted object.
pub type Opened = Package<Decrypted<Arc<dyn ReadAt>>>;

/// What the folder of indexes holds.
pub struct Overview {
    pub markers: Vec<Name>,
    pub full_indexes: Vec<Name>,
    pub forgotten: Forgotten,
}

#[derive(Debug, Clone)]
pub struct Objects {
    pub place: Place,
}

impl Objects {
    /// The well-formed names below `folder`, sorted.
    pub fn list(&self, folder: &str) -> Result<Vec<Name>> {
        Ok(self.place.list(folder)?.iter().filter_map(|listed| Name::parse(&listed.name)).collect())
    }

    /// The packs and the rewritten packs. They are listed in the order in which one takes the place of the other.
    pub fn list_packs(&self) -> Result<Vec<Name>> {
        Ok([self.list(layout::DATA)?, self.list(layout::REWRITTEN)?].concat())
    }

    /// Every index. Changes are listed before the full indexes, which are written before them.
    pub fn list_indexes(&self) -> Result<Vec<Name>> {
        Ok([self.list(layout::CHANGES)?, self.list(layout::INDEX)?].concat())
    }

    /// Every encrypted object.
    pub fn list_all(&self) -> Result<Vec<Name>> {
        Ok([self.list_indexes()?, self.list_packs()?].concat())
    }

    /// Lists the folder of indexes, and checks that the place holds a backup for `authority` that this version can use.
    pub fn overview(&self, authority: PublicKey, tag_key: &TagKey) -> Result<Overview> {
        let forgotten = Forgotten { tags: Default::default(), key: tag_key.clone() };
        let mut overview = Overview { markers: Vec::new(), full_indexes: Vec::new(), forgotten };
        let mut has_other_key = false;
        for listed in self.place.list(layout::INDEX)? {
            if let Some(tombstone) = Tombstone::parse(&listed.name) {
                let is_valid = authority.has_signed(Purpose::Forget, &tombstone.tag, &tombstone.signature);
                overview.forgotten.tags.extend(is_valid.then_some(tombstone.tag));
            }
            let Some(name) = Name::parse(&listed.name) else { continue };
            match name.role {
                Role::Marker { authority: other, .. } if other != authority => has_other_key = true,
                Role::Marker { version: layout::VERSION, .. } => overview.markers.push(name),
                Role::Marker { version, .. } => {
                    let message =
                        format!("the backup at {} has version {version}, and needs a newer pwarc", self.place);
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
                _ => overview.full_indexes.push(name),
            }
        }
        match overview.markers.is_empty() {
            false => Ok(overview),
            true if has_other_key => {
                Err(Error::new(ErrorKind::Key, format!("the backup at {} has another key", self.place)))
            }
            true => Err(Error::new(ErrorKind::NotSetUp, format!("there is no backup at {}", self.place))),
        }
    }

    /// Writes the package that `fill` makes, encrypted, and then its parity. Gives the number of bytes of both too.
    pub fn write(
        &self,
        role: Role,
        compression: &Compression,
        recipients: &Recipients,
        control: &Control,
        fill: impl FnOnce(&mut Writer<Encryptor<Vec<u8>>>) -> pwarc_format::Result<()>,
    ) -> Result<(Name, Summary, u64)> {
        let control = &control.without_progress();
        let mut writer =
            Writer::new(Encryptor::new(Vec::new(), recipients)?, compression, &Options::default().control(control))?;
        fill(&mut writer)?;
        let (encryptor, summary) = writer.finish()?;
        let (bytes, receipt) = encryptor.finish()?;
        receipt.verify(&bytes, control)?;
        OBJECT_SIZE.check(bytes.len() as u64)?;
        let name = Name { role, digest: Digest::of(&bytes) };
        self.place.put_new(&name.to_string(), &bytes)?;
        // Parity comes second, because without its object nothing would show whose data it can rebuild.
        let parity = parity_of(&bytes, control)?;
        self.place.put_new(&name.parity(), &parity)?;
        Ok((name, summary, (bytes.len() + parity.len()) as u64))
    }

    /// Deletes an object, and before it the parity that could rebuild it.
    pub fn delete(&self, name: &Name) -> Result<()> {
        self.place.delete(&name.parity())?;
        Ok(self.place.delete(&name.to_string())?)
    }

    /// The bytes that are stored under `name`, sound or not.
    pub fn fetch(&self, name: &str) -> Result<Vec<u8>> {
        read_all(&self.place.get(name)?).map_err(|error| error.about(name))
    }

    /// The true bytes of the object `name`, from its `damaged` ones and its parity.
    pub fn mend(&self, name: &Name, damaged: &[u8], control: &Control) -> Result<Vec<u8>> {
        let beyond_repair = || Error::damaged(name, "it is damaged, and its parity cannot repair it");
        let repair = || {
            let parity = Parity::new(self.fetch(&name.parity())?)?;
            OBJECT_SIZE.check(parity.file_len())?;
            Ok::<_, Error>(parity.repair(damaged, || Ok(Soundness::Damaged), &control.without_progress())?)
        };
        match repair() {
            Ok(bytes) if Digest::of(&bytes) == name.digest => Ok(bytes),
            Err(error) if !error.is_missing() => Err(error.if_damage().map(|_| beyond_repair())?),
            _ => Err(beyond_repair()),
        }
    }

    /// Fetches all of an object, mends it in memory if it is damaged, and opens it.
    pub fn open_whole(&self, name: &Name, identity: &Identity, control: &Control) -> Result<Opened> {
        let mut bytes = self.fetch(&name.to_string())?;
        if Digest::of(&bytes) != name.digest {
            bytes = self.mend(name, &bytes, control)?;
        }
        open(name, Arc::new(bytes), identity, control)
    }

    /// Calls `read` with the package in an object, of which only the parts that it reads are fetched. If that meets
    /// damage, it is called once more with the mended object.
    pub fn read<T>(
        &self,
        name: &Name,
        identity: &Identity,
        control: &Control,
        mut read: impl FnMut(&Opened) -> Result<T>,
    ) -> Result<T> {
        let object = self.place.get(&name.to_string())?;
        let source: Arc<dyn ReadAt> =
            if object.size()? <= FETCHED_WHOLE { Arc::new(read_all(&object)?) } else { Arc::new(object) };
        open(name, source, identity, control).and_then(|package| read(&package)).or_else(|error| {
            error.if_damage()?;
            read(&self.open_whole(name, identity, control)?)
        })
    }

    /// Like [`read`](Self::read), for the pack that indexes call `original`, or for the one that has taken its place.
    pub fn read_pack<T>(
        &self,
        original: Digest,
        identity: &Identity,
        control: &Control,
        mut read: impl FnMut(&Opened) -> Result<T>,
    ) -> Result<T> {
        let mut tried = Vec::new();
        let mut name = Name::pack(original);
        let mut fault = Error::damaged(&name, "it is missing");
        loop {
            match self.read(&name, identity, control, &mut read) {
                Err(error) if error.is_missing() => {}
                Err(error) => fault = error.if_damage()?,
                done => return done,
            }
            tried.push(name);
            let successors = self.list(&format!("{}/{original}", layout::REWRITTEN))?;
            match successors.into_iter().find(|successor| !tried.contains(successor)) {
                Some(successor) => name = successor,
                None => return Err(fault),
            }
        }
    }
}

pub fn parity_of(bytes: &[u8], control: &Control) -> Result<Vec<u8>> {
    Ok(parity::to_vec(bytes, PARITY_PERCENT, &control.without_progress())?)
}

/// Opens the package in the encrypted `source`, which is the object `name`.
pub fn open(name: &Name, source: Arc<dyn ReadAt>, identity: &Identity, control: &Control) -> Result<Opened> {
    let options = Options::default().control(&control.without_progress());
    let open = || Ok::<_, Error>(Package::new(Decrypted::new(source, identity)?, &options)?.named(name.to_string()));
    open().map_err(|error| error.about(name))
}

fn read_all(source: &impl ReadAt) -> Result<Vec<u8>> {
    Ok(source.read_span(Span::first(OBJECT_SIZE.check(source.size()?)?))?)
}
