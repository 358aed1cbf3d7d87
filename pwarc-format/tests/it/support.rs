//! Small packages, and ways to take them apart and change them.

use std::time::UNIX_EPOCH;

use pwarc_core::ReadAt;
use pwarc_core::json::{Json, Object};
use pwarc_format::{Compression, Control, NewEntry, Options, Package, Writer};
use pwarc_testkit::{Rng, Tree};

/// Six small sessions by id, one of them empty and one longer than a block of [`dense`].
pub fn files() -> Tree {
    let mut rng = Rng::new(7);
    let mut session = |lines| {
        (0..lines).flat_map(|_| format!("{{\"id\":\"{}\",\"text\":\"a line\"}}\n", rng.token(8)).into_bytes()).collect()
    };
    [("a", 5), ("b", 8), ("c", 0), ("d", 70), ("e", 4), ("f", 20)]
        .map(|(id, lines)| (id.to_owned(), session(lines)))
        .into()
}

pub fn dense() -> Compression {
    Compression::dense().level(3).shared_blocks(1000)
}

pub fn with_threads(threads: usize) -> Options {
    Options::default().control(&Control::new().with_threads(threads))
}

pub fn entries(files: &Tree) -> impl Iterator<Item = NewEntry<'_>> {
    files.iter().map(|(id, bytes)| NewEntry::bytes(id, format!("/sessions/{id}.jsonl"), bytes))
}

/// The bytes of the package that `fill` describes, with a fixed time of packing.
pub fn build(
    compression: &Compression,
    options: &Options,
    fill: impl FnOnce(&mut Writer<Vec<u8>>) -> pwarc_format::Result<()>,
) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), compression, options).unwrap();
    writer.set_created_at(UNIX_EPOCH);
    fill(&mut writer).unwrap();
    writer.finish().unwrap().0
}

pub fn pack(files: &Tree, compression: &Compression) -> Vec<u8> {
    build(compression, &Options::default(), |writer| writer.add(entries(files)))
}

pub fn open(bytes: &[u8]) -> Package<&[u8]> {
    Package::from_source(bytes).unwrap()
}

pub fn contents(package: &Package<impl ReadAt>) -> Tree {
    package.entries().iter().map(|entry| (entry.id().to_owned(), package.read(entry).unwrap())).collect()
}

/// The bytes before the manifest, and the manifest.
pub fn split(package: &[u8]) -> (&[u8], &str) {
    let (rest, footer) = package.split_at(package.len() - 8);
    let (body, manifest) = rest.split_at(rest.len() - u32::from_le_bytes(footer[..4].try_into().unwrap()) as usize);
    (body, str::from_utf8(manifest).unwrap())
}

/// The package that [`split`] would take apart into `body` and `manifest`.
pub fn join(body: &[u8], manifest: &str) -> Vec<u8> {
    [body, manifest.as_bytes(), &(manifest.len() as u32).to_le_bytes(), b"WARC"].concat()
}

/// A version 1 package with `field` of entry `index` set to the JSON `value`.
pub fn with_field(package: &[u8], index: usize, field: &str, value: &str) -> Vec<u8> {
    let (body, manifest) = split(package);
    let mut json = Json::parse(manifest).unwrap();
    element(&mut json, "files", index).set(field, Json::parse_shallow(value, 0).unwrap());
    join(body, &json.to_string())
}

/// The object at `index` of the array `list`.
pub fn element<'a, 'b>(json: &'a mut Json<'b>, list: &str, index: usize) -> &'a mut Object<'b> {
    json.get_mut(list).unwrap().as_array_mut().unwrap()[index].as_object_mut().unwrap()
}
