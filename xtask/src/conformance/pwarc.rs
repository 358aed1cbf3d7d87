//! `.pwarc`. The packages are put together here from the format's page, without pwarc-format.

use anyhow::Result;
use pwarc_codec::{Registry, encode_checked};
use pwarc_core::{Control, Digest};
use pwarc_testkit::Rng;
use pwarc_testkit::sessions::Sessions;
use serde_json::{Value, json};

use super::Format;
use super::vector::{Step, Vectors};

pub const FORMAT: Format = Format {
    name: "pwarc",
    vectors,
    tests: ("pwarc-format", TESTS),
    commands: &[("verify", "verify {file}"), ("cat", "cat {file} {id}")],
};

const TESTS: &[(&str, &[&str])] = &[
    ("P2", &["bad_input::a_bad_frame_is_named"]),
    ("P6", &["sources::one_entry_is_one_read_also_past_4_gib"]),
    ("P8", &["properties::round_trip_with_any_chunking_and_threads"]),
    ("P10", &["properties::a_cut_or_flipped_byte_anywhere_never_yields_wrong_content"]),
    ("P11", &["rewriting::removal_copies_a_block_of_an_unknown_codec_unchanged"]),
    ("P12", &["rewriting::unknown_fields_and_exact_times_survive_every_rewrite"]),
    ("P13", &["rewriting::ids_become_unique_without_displacing_a_real_one"]),
    ("P16", &["properties::copying_any_choice_keeps_exactly_that"]),
    ("P17", &["bad_input::damage_in_a_shared_block_costs_only_that_block"]),
    ("P19", &["lookup::an_exact_id_is_found_without_the_whole_index"]),
];

fn encode(codec: &str, bytes: &[u8]) -> Vec<u8> {
    let run = || {
        let codec = Registry::default().get(codec)?;
        encode_checked(&mut *codec.encoder(codec.levels().default)?, &mut *codec.decoder()?, bytes, &Control::new())
    };
    run().expect("the built-in codecs work")
}

/// A package whose manifest is still a JSON value, so that a vector can change it.
#[derive(Clone)]
struct Draft {
    /// The head and the blocks.
    body: Vec<u8>,
    /// The manifest of version 1, or the index of version 2.
    json: Value,
}

/// The ids of the three entries in each package.
const IDS: [&str; 3] = ["first", "second", "third"];

fn entry(id: &str, offset: usize, content: &[u8]) -> Value {
    let path = format!("/sessions/{id}.jsonl");
    let size = content.len();
    let sha256 = Digest::of(content).to_string();
    json!({"sessionId": id, "path": path, "offset": offset, "size": size, "mtimeMs": 1789178400123.456, "sha256": sha256})
}

impl Draft {
    fn new(version: u32) -> Self {
        Self { body: b"PWARC1\n".into(), json: json!({"version": version, "createdAt": "2026-09-12T02:00:00.000Z"}) }
    }

    /// A version 1 package of `contents` in brotli. The first entry's block is `first`, whatever its content is.
    fn version_1(contents: &[Vec<u8>], first: &[u8]) -> Self {
        let mut draft = Self::new(1);
        let mut files = Vec::new();
        for (id, content) in IDS.iter().zip(contents) {
            let block = if files.is_empty() { first.into() } else { encode("brotli", content) };
            files.push(entry(id, draft.body.len(), content));
            files.last_mut().expect("it was just added")["brotliSize"] = block.len().into();
            draft.body.extend(block);
        }
        draft.with("/files", files.into())
    }

    /// Version 2, with blocks of `block_size` bytes.
    fn version_2(contents: &[Vec<u8>], codec: &str, block_size: usize) -> Self {
        let mut draft = Self::new(2);
        let mut blocks = Vec::new();
        for (number, content) in contents.concat().chunks(block_size).enumerate() {
            let block = encode(codec, content);
            let offset = draft.body.len();
            let start = number * block_size;
            let stored = block.len();
            let size = content.len();
            blocks.push(json!({"offset": offset, "storedSize": stored, "start": start, "size": size, "codec": codec}));
            draft.body.extend(block);
        }
        let files = (0..contents.len()).map(|at| entry(IDS[at], contents[..at].concat().len(), &contents[at]));
        draft.with("/blocks", blocks.into()).with("/files", files.collect())
    }

    /// A copy with `value` at the JSON pointer `place`. `null` removes the field.
    fn with(&self, place: &str, value: Value) -> Self {
        let mut draft = self.clone();
        let (parent, key) = place.rsplit_once('/').expect("a JSON pointer");
        let parent = draft.json.pointer_mut(parent).and_then(Value::as_object_mut).expect("an object is there");
        match value {
            Value::Null => parent.remove(key),
            value => parent.insert(key.into(), value),
        };
        draft
    }

    fn number(&self, place: &str) -> u64 {
        self.json.pointer(place).and_then(Value::as_u64).expect("a number is there")
    }

    fn with_manifest(&self, manifest: impl AsRef<[u8]>) -> Vec<u8> {
        let manifest = manifest.as_ref();
        [&self.body, manifest, &(manifest.len() as u32).to_le_bytes(), b"WARC"].concat()
    }

    /// Appends this index to the body, and gives a draft whose JSON is the version 2 manifest that points to it.
    fn outer(&self) -> Self {
        let mut outer = self.clone();
        let text = self.json.to_string();
        outer.body.extend(b"\nPWARC-INDEX\n");
        let offset = outer.body.len();
        let stream = encode("brotli", text.as_bytes());
        let sha256 = Digest::of(text.as_bytes());
        let index =
            json!({"offset": offset, "storedSize": stream.len(), "size": text.len(), "sha256": sha256.to_string()});
        outer.body.extend(stream);
        Self { json: json!({"version": 2, "index": index}), ..outer }
    }

    fn bytes(&self) -> Vec<u8> {
        if self.json.get("blocks").is_some() { self.outer().bytes() } else { self.with_manifest(self.json.to_string()) }
    }
}

/// The vectors so far, and the contents of the three entries that every package holds.
struct VectorBuilder {
    vectors: Vectors,
    contents: Vec<Vec<u8>>,
}

impl VectorBuilder {
    fn add(&mut self, rule: &'static str, file: String, bytes: Vec<u8>, steps: Vec<Step>) {
        self.vectors.add(rule, &file, steps);
        self.vectors.files.insert(file, bytes);
    }

    /// Adds a vector in which the first `bad` entries must be refused, and each other entry must be read whole.
    fn entries(&mut self, rule: &'static str, name: &str, bytes: Vec<u8>, bad: usize) {
        let cat = |(at, content): (usize, &Vec<u8>)| Step::Cat {
            id: IDS[at].into(),
            sha256: (at >= bad).then(|| Digest::of(content).to_string()),
        };
        let steps = [Step::Verify { valid: bad == 0 }].into_iter().chain(self.contents.iter().enumerate().map(cat));
        let file = format!("{}/{name}.pwarc", if bad == 0 { "valid" } else { "invalid" });
        self.add(rule, file, bytes, steps.collect());
    }

    fn valid(&mut self, rule: &'static str, name: &str, bytes: Vec<u8>) {
        self.entries(rule, name, bytes, 0);
    }

    fn invalid(&mut self, rule: &'static str, name: &str, bytes: Vec<u8>) {
        self.add(rule, format!("invalid/{name}.pwarc"), bytes, vec![Step::Verify { valid: false }]);
    }
}

fn vectors() -> Result<Vectors> {
    let session = Sessions::new(1).count(1).each_bytes(4000).plan()[0].bytes();
    let mut builder =
        VectorBuilder { vectors: Vectors::default(), contents: vec![session, Vec::new(), Rng::new(1).bytes(700)] };
    let plain = Draft::version_1(&builder.contents, &encode("brotli", &builder.contents[0]));
    frame(&mut builder, &plain);
    fields(&mut builder, &plain);
    blocks(&mut builder, &plain);
    shared(&mut builder);
    lookup(&mut builder);
    repeats(&mut builder);
    Ok(builder.vectors)
}

/// The head, the footer and the syntax of the manifest.
fn frame(builder: &mut VectorBuilder, plain: &Draft) {
    let bytes = plain.bytes();
    let text = plain.json.to_string();
    let end = bytes.len() - 8;
    builder.valid("P1", "plain", bytes.clone());
    builder.valid("P1", "other-head", [b"-------", &bytes[7..]].concat());
    builder.invalid("P1", "empty-file", Vec::new());
    builder.invalid("P1", "last-byte-missing", bytes[..end + 7].into());
    builder.invalid("P1", "byte-after-footer", [&bytes[..], b"\n"].concat());
    for (name, len) in
        [("length-zero", 0), ("length-past-the-file", u32::MAX), ("length-one-short", text.len() as u32 - 1)]
    {
        builder.invalid("P2", name, [&bytes[..end], &len.to_le_bytes(), b"WARC"].concat());
    }
    let empty = plain.with("/files", json!([]));
    builder.invalid("P2", "manifest-over-the-head", Draft { body: Vec::new(), ..empty.clone() }.bytes());

    let deep = format!(r#"{{"deep":{}{},{}"#, "[".repeat(100_000), "]".repeat(100_000), &text[1..]);
    builder.valid("P3", "white-space", plain.with_manifest(format!("{:#}", plain.json)));
    builder.valid("P3", "lone-surrogate", plain.with_manifest(text.replace("/sessions/", r"/\ud83c/")));
    builder.invalid("P3", "not-json", plain.with_manifest(&text[..text.len() - 1]));
    builder.invalid("P3", "not-an-object", plain.with_manifest(format!("[{text}]")));
    builder.invalid("P3", "not-utf8", plain.with_manifest([b"{\"\xFF\":0,", &text.as_bytes()[1..]].concat()));
    builder.invalid("P3", "nested-too-deep", plain.with_manifest(deep));
    for (name, version) in [("version-3", json!(3)), ("version-text", json!("1")), ("version-missing", Value::Null)] {
        builder.invalid("P4", name, plain.with("/version", version).bytes());
    }
    let nothing = Draft { body: b"PWARC1\n".into(), ..empty }.bytes();
    builder.add("P5", "valid/no-entries.pwarc".into(), nothing, vec![Step::Verify { valid: true }]);
}

/// The fields of the manifest's entries.
fn fields(builder: &mut VectorBuilder, plain: &Draft) {
    let stored = plain.number("/files/0/brotliSize");
    let size = plain.number("/files/0/size");
    let digest = Digest::of(&builder.contents[0]).to_string();
    let faults = [
        ("P5", "files-missing", "/files", Value::Null),
        ("P5", "files-not-objects", "/files", json!([1])),
        ("P5", "id-missing", "/files/0/sessionId", Value::Null),
        ("P5", "path-not-text", "/files/0/path", json!(5)),
        ("P5", "offset-negative", "/files/0/offset", json!(-7)),
        ("P5", "offset-fraction", "/files/0/offset", json!(7.5)),
        ("P5", "size-text", "/files/0/size", json!(size.to_string())),
        ("P5", "digest-upper-case", "/files/0/sha256", json!(digest.to_uppercase())),
        ("P5", "digest-missing", "/files/0/sha256", Value::Null),
        ("P6", "offset-past-the-file", "/files/0/offset", json!(1 << 30)),
        ("P6", "range-overflows", "/files/0/brotliSize", json!(u64::MAX)),
        ("P6", "block-reaches-the-manifest", "/files/2/brotliSize", json!(plain.number("/files/2/brotliSize") + 1)),
    ];
    for (rule, name, place, value) in faults {
        builder.invalid(rule, name, plain.with(place, value).bytes());
    }
    let headless = Draft { body: plain.body[7..][..stored as usize].into(), json: plain.json.clone() };
    let only = json!([plain.with("/files/0/offset", json!(0)).json["files"][0]]);
    builder.invalid("P6", "block-over-the-head", headless.with("/files", only).bytes());

    let twin = plain.with("/files/0/sessionId", json!("twin")).json["files"][0].take();
    builder.invalid("P7", "one-block-twice", plain.with("/files", json!([plain.json["files"][0], twin])).bytes());
    let gap = [encode("brotli", &builder.contents[0]), b"unused".into()].concat();
    builder.valid(
        "P7",
        "gap",
        Draft::version_1(&builder.contents, &gap).with("/files/0/brotliSize", json!(stored)).bytes(),
    );
    let reversed = (0..3).rev().map(|at| plain.json["files"][at].clone()).collect();
    builder.valid("P7", "entries-in-another-order", plain.with("/files", reversed).bytes());
    let unknown = plain.with("/files/0/labels", json!({"a": [1e21]})).with("/writer", json!("other"));
    builder.valid("P12", "unknown-fields", unknown.with("/files/2/mtimeMs", json!(0)).bytes());
}

/// Faults in the first entry, which must leave the others readable.
fn blocks(builder: &mut VectorBuilder, plain: &Draft) {
    let contents = builder.contents.clone();
    let with_block =
        |codec: &str, block: &[u8]| Draft::version_1(&contents, block).with("/files/0/codec", json!(codec)).bytes();
    for codec in ["brotli", "zstd", "deflate", "stored", "jsonl"] {
        let block = encode(codec, &contents[0]);
        builder.valid("P8", &format!("codec-{codec}"), with_block(codec, &block));
        builder.entries("P8", &format!("{codec}-cut-short"), with_block(codec, &block[..block.len() - 1]), 1);
        builder.entries("P8", &format!("{codec}-byte-left-over"), with_block(codec, &[&block[..], &[0]].concat()), 1);
    }
    let size = plain.number("/files/0/size");
    for (name, size) in
        [("size-too-small", size - 1), ("size-too-large", size + 1), ("size-of-500-gb", 500_000_000_000)]
    {
        builder.entries("P9", name, plain.with("/files/0/size", json!(size)).bytes(), 1);
    }
    let bomb = encode("brotli", &vec![0; 64 << 20]);
    builder.entries("P9", "decodes-to-64-mib", Draft::version_1(&contents, &bomb).bytes(), 1);
    let mut other = contents[0].clone();
    other[100] ^= 1;
    builder.entries("P10", "other-content", Draft::version_1(&contents, &encode("brotli", &other)).bytes(), 1);
    builder.entries("P11", "unknown-codec", with_block("lz77", b"\x01\x02\x03"), 1);
}

/// Version 2, whose entries share blocks.
fn shared(builder: &mut VectorBuilder) {
    let contents = builder.contents.clone();
    let first = builder.contents[0].len();
    // The first entry spans two blocks, and shares the second with the third entry.
    let two = Draft::version_2(&contents, "brotli", first - 100);
    builder.valid("P14", "version-2", Draft::version_2(&contents, "jsonl", 1 << 20).bytes());
    builder.valid("P16", "entry-across-blocks", two.bytes());
    builder.valid("P16", "blocks-of-100-bytes", Draft::version_2(&contents, "zstd", 100).bytes());
    let outer = two.outer();
    let wrong_pointers = [
        ("index-past-the-file", "/index/offset", json!(1 << 30)),
        ("index-size-wrong", "/index/size", json!(outer.number("/index/size") + 1)),
        ("index-digest-wrong", "/index/sha256", json!(Digest::of(b"").to_string())),
        ("index-missing", "/index", Value::Null),
    ];
    for (name, place, value) in wrong_pointers {
        builder.invalid("P14", name, outer.with(place, value).bytes());
    }
    let faults = [
        ("P15", "block-past-the-index", "/blocks/1/offset", json!(outer.number("/index/offset"))),
        ("P15", "blocks-overlap", "/blocks/1/offset", json!(8)),
        ("P15", "block-out-of-sequence", "/blocks/1/start", json!(first)),
        ("P15", "block-over-256-mib", "/blocks/1/size", json!((256 << 20) + 1)),
        ("P15", "block-size-wrong", "/blocks/1/size", json!(two.number("/blocks/1/size") + 1)),
        ("P16", "entry-past-the-contents", "/files/2/offset", json!(first + 1)),
        ("P16", "entries-overlap", "/files", json!([two.json["files"][0], entry("twin", 0, &contents[0])])),
        ("P16", "entry-digest-wrong", "/files/2/sha256", json!(Digest::of(b"").to_string())),
    ];
    for (rule, name, place, value) in faults {
        builder.invalid(rule, name, two.with(place, value).bytes());
    }
    builder.entries("P17", "block-of-unknown-codec", two.with("/blocks/0/codec", json!("lz77")).bytes(), 1);
    let mut damaged = two;
    damaged.body[50] ^= 0xFF;
    builder.entries("P17", "block-damaged", damaged.bytes(), 1);
}

/// The lookup table of version 2, which any package may have.
fn lookup(builder: &mut VectorBuilder) {
    let contents = builder.contents.clone();
    let draft = Draft::version_2(&contents, "brotli", 1 << 20);
    let with_keys = |ids: [&str; 3]| {
        // With only one block, the partial index has the same text as the whole index.
        let partial = draft.outer();
        let mut table = Vec::new();
        for place in ["/index/offset", "/index/storedSize", "/index/size"] {
            table.extend(partial.number(place).to_le_bytes());
        }
        table.extend((ids.len() as u64).to_le_bytes());
        table.extend(Digest::of(draft.json.to_string().as_bytes()).as_bytes());
        for id in ids {
            table.extend(&Digest::of(id.as_bytes()).as_bytes()[..4]);
        }
        let mut package = Draft { body: partial.body, json: draft.json.clone() }.outer();
        let sha256 = Digest::of(&table).to_string();
        package.json["lookup"] = json!({"offset": package.body.len(), "size": table.len(), "sha256": sha256});
        package.body.extend(table);
        package
    };
    builder.valid("P19", "lookup-table", with_keys(IDS).bytes());
    let mut damaged = with_keys(IDS);
    *damaged.body.last_mut().expect("the body ends with the table") ^= 1;
    builder.valid("P19", "lookup-table-damaged", damaged.bytes());
    builder.invalid("P19", "lookup-table-disagrees", with_keys([IDS[1], IDS[0], IDS[2]]).bytes());
}

/// A block that leaves out a stretch which its entry has held before.
fn repeats(builder: &mut VectorBuilder) {
    const LEN: u32 = 4096;
    let literals = Rng::new(2).bytes(LEN as usize);
    let content = literals.repeat(2);
    // The numbers are the repeat's start and length, how many blocks back its bytes are, and their offset there.
    let with_repeat = |numbers: [u32; 4]| {
        let mut draft = Draft::new(2);
        let offset = draft.body.len();
        draft.body.extend(1u32.to_le_bytes());
        draft.body.extend(numbers.into_iter().flat_map(u32::to_le_bytes));
        draft.body.extend(encode("jsonl", &literals));
        let stored = draft.body.len() - offset;
        let block =
            json!({"offset": offset, "storedSize": stored, "start": 0, "size": 2 * LEN, "codec": "jsonl+repeats"});
        draft.with("/blocks", json!([block])).with("/files", json!([entry(IDS[0], 0, &content)]))
    };
    let sound = with_repeat([LEN, LEN, 0, 0]);
    let cat = Step::Cat { id: IDS[0].into(), sha256: Some(Digest::of(&content).to_string()) };
    builder.add("P18", "valid/repeat.pwarc".into(), sound.bytes(), vec![Step::Verify { valid: true }, cat]);
    builder.invalid("P18", "repeat-past-its-block", with_repeat([LEN + 1, LEN, 0, 0]).bytes());
    builder.invalid("P18", "repeat-past-the-literals", with_repeat([LEN, LEN, 0, 1]).bytes());
    builder.invalid("P18", "repeat-before-its-entry", with_repeat([LEN, LEN, 1, 0]).bytes());
    let halves = json!([entry(IDS[0], 0, &literals), entry(IDS[1], literals.len(), &literals)]);
    builder.invalid("P18", "repeat-in-a-shared-block", sound.with("/files", halves).bytes());
}
