//! Encryption, parity and URLs, under all three formats.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use pwarc_testkit::faults::scratch;
use pwarc_testkit::gunnar::Server;
use pwarc_testkit::object_server::{ObjectServer, test_endpoints, test_environment};
use pwarc_testkit::{Rng, read_tree};
use tempfile::TempDir;

use crate::run::{Run, command, finish};

/// A folder with the files `in/a`, `in/b` and `in/c`, in which commands reach no server but a loopback one.
pub struct User {
    folder: TempDir,
    pub vars: Vec<(&'static str, String)>,
}

impl User {
    pub fn of(server: SocketAddr) -> Self {
        let user = Self { folder: scratch(), vars: test_environment(server) };
        fs::create_dir(user.path().join("in")).unwrap();
        for (name, len) in [("in/a", 400_000), ("in/b", 200_000), ("in/c", 100)] {
            user.write(name, &Rng::new(len as u64).bytes(len));
        }
        user
    }

    fn new() -> Self {
        Self::of(ObjectServer::start().address())
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn run(&self, line: &str) -> Run {
        finish(command(self.path(), &line.split(' ').collect::<Vec<_>>()).envs(self.vars.clone()))
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path().join(name), bytes).unwrap();
    }

    fn flip(&self, name: &str, position: usize) {
        let mut bytes = self.read(name);
        bytes[position] ^= 1;
        self.write(name, &bytes);
    }

    fn is_encrypted(&self, name: &str) -> bool {
        self.read(name).starts_with(b"age-encryption.org/v1\n")
    }
}

#[test]
fn an_encrypted_package_needs_its_key_and_stays_encrypted() {
    let mut user = User::new();
    user.run("keygen -o key").exits(0);
    user.run("keygen -o key").exits(2).says("never replaced");
    user.run("keygen -o other").exits(0);
    user.run("pack in -o p --codec stored --encrypt-to key.pub").exits(0);
    user.run("list p").exits(2).says("no secret key").says("--identity");
    user.run("list p --identity other").exits(2).says("another key");
    user.run("pack in -o p --force").exits(2).says("is encrypted");
    user.run("pack in -o new.age").exits(2).says("--encrypt-to");

    user.vars.push(("PWARC_IDENTITY", "key".into()));
    assert!(user.run("cat p b").exits(0).stdout == user.read("in/b"));
    user.run("remove p c").exits(0);
    user.run("repack p -o q --codec stored").exits(0);
    user.run("repack p -o plain --codec stored --no-encryption").exits(0);
    assert_eq!(["p", "q", "plain"].map(|name| user.is_encrypted(name)), [true, true, false]);
    assert_eq!(user.run("list q --json").json().as_array().unwrap().len(), 2);

    user.flip("p", 100_000);
    user.run("verify p").exits(1).says("damaged");
    user.run("salvage p -o saved").exits(1).says("lost");
    assert!(user.is_encrypted("saved") && user.run("cat saved b").exits(0).stdout == user.read("in/b"));
}

#[test]
fn a_change_never_locks_out_another_recipient() {
    let user = User::new();
    user.run("keygen -o mine").exits(0);
    user.run("keygen -o yours").exits(0);
    let both = "--encrypt-to mine.pub --encrypt-to yours.pub";
    user.run(&format!("pack in/c in/b -o p --codec stored {both}")).exits(0);
    user.run("remove p b --identity mine").exits(2).says("other keys");
    user.run(&format!("remove p b --identity mine {both}")).exits(0);
    user.run("verify p --identity yours").exits(0).says("1 entry");
}

#[test]
fn the_other_formats_are_encrypted_and_remote_too() {
    let server = ObjectServer::start();
    let mut user = User::of(server.address());
    user.run("keygen -o key").exits(0);
    user.vars.push(("PWARC_IDENTITY", "key".into()));
    let mut git = Server::create(&user.path().join("repo"));
    git.push(1000, 1);
    user.run("gunnar cut repo -o gs://b/full --encrypt-to key.pub").exits(0);
    git.push(500, 2);
    user.run("gunnar cut repo --base gs://b/full -o gs://b/full --force").exits(2).says("is the base");
    user.run("gunnar cut repo --base gs://b/full -o next").exits(0);
    assert!(user.is_encrypted("next"));
    user.run("gunnar restore next gs://b/full --into copy").exits(0);
    assert!(read_tree(&user.path().join("copy")) == read_tree(&user.path().join("repo")));

    user.write(
        "old.json",
        br#"{"__exported_items":["conversations"],"session:s":{"id":"s","name":"n","messages":[]}}"#,
    );
    user.run("chatbox convert old.json -o az://b/chats --encrypt-to key.pub").exits(0);
    assert!(server.object("/b/chats").unwrap().starts_with(b"age-encryption.org/"));
    user.run(&format!("verify az://b/chats http://{}/b/full", server.address())).exits(0);
}

#[test]
fn a_remote_package_is_read_in_place_and_never_overwritten_unasked() {
    let server = ObjectServer::start();
    let mut user = User::of(server.address());
    user.run("pack in -o s3://b/p --codec stored").exits(0);
    user.run("pack in/c -o s3://b/p").exits(2).says("--force");
    user.run("unpack s3://b/p -o s3://b/out").exits(2).says("is a URL");
    assert!(!user.path().join("s3:").exists());
    server.state().requests.clear();
    assert!(user.run("cat s3://b/p a").exits(0).stdout == user.read("in/a"));
    assert_eq!(server.state().requests.len(), 2);

    user.run("protect s3://b/p").exits(0);
    let sound = server.object("/b/p").unwrap();
    server.insert("/b/p", sound[..sound.len() - 500].to_vec());
    user.run("verify s3://b/p").exits(1).says("can repair");
    user.run("repair s3://b/p").exits(0);
    assert!(server.object("/b/p").unwrap() == sound);
    user.run("remove s3://b/p c").exits(0);
    user.run("verify s3://b/p").exits(0).says("2 entries").says("matches its parity");

    server.state().requests.clear();
    user.vars = test_endpoints(server.address());
    user.run("list s3://b/p").exits(2).says("no credentials");
    assert_eq!(server.state().requests.len(), 0);
}

#[test]
fn parity_covers_the_manifest_and_a_removal_replaces_it() {
    let user = User::new();
    user.run("pack in -o p --codec stored").exits(0);
    user.run("repair p").exits(2).says("has no parity");
    user.run("protect p --percent 2").exits(0);
    let sound = user.read("p");
    let in_a_path = sound.windows(4).rposition(|bytes| bytes == b"in/c" || bytes == b"n\\\\c").unwrap();
    user.flip("p", in_a_path);
    user.run("verify p").exits(1).says("can repair");
    user.run("protect p").exits(1).says("old parity is kept");
    user.run("remove p c").exits(2).says("pwarc repair");
    user.run("repair p").exits(0);
    assert!(user.read("p") == sound);

    let old_parity = user.read("p.parity");
    user.run("remove p c").exits(0);
    user.run("verify p").exits(0).says("matches its parity");
    // This is what another program's removal leaves behind.
    user.write("p.parity", &old_parity);
    let rewritten = user.read("p");
    user.run("verify p").exits(0).says("out of date");
    user.run("repair p").exits(0).says("not changed");
    assert!(user.read("p") == rewritten);
}

#[test]
fn any_file_is_repaired_or_left_alone_with_the_shortfall_named() {
    let user = User::new();
    let sound = user.read("in/a");
    user.run("protect in/a").exits(0);
    user.run("verify in/a").exits(0);
    user.flip("in/a", 7);
    let edited = user.read("in/a");
    user.run("repair in/a").exits(0).says("a.damaged");
    assert!(user.read("in/a") == sound && user.read("in/a.damaged") == edited);

    user.write("in/a", &sound[..300_000]);
    let report = user.run("repair in/a --json").exits(1).says("short of").json();
    assert_eq!(report[0]["parity"]["missingBytes"], 40 * 2048);
    assert_eq!(user.read("in/a").len(), 300_000);
}

#[test]
fn pack_leaves_out_credentials_unless_named_and_whatever_is_excluded() {
    let user = User::new();
    fs::create_dir_all(user.path().join(".pi/agent/cache")).unwrap();
    for name in ["auth.json", "notes.txt", "debug.log", "cache/page"] {
        user.write(&format!(".pi/agent/{name}"), b"{}");
    }
    let ids = |line: &str| {
        user.run(line).exits(0);
        let entries = user.run("list p --json").json();
        entries.as_array().unwrap().iter().map(|entry| entry["sessionId"].to_string()).collect::<String>()
    };
    user.run("pack .pi -o p").exits(0).says("auth.json: it holds an agent's keys");
    assert_eq!(ids("pack .pi -o p --force --exclude *.log --exclude agent/cache/"), r#""notes""#);
    assert_eq!(ids("pack .pi .pi/agent/auth.json -o p --force --exclude cache --exclude *.log"), r#""notes""auth""#);
}

#[test]
fn columns_align_after_wide_characters() {
    let user = User::new();
    user.write("温度", b"1");
    user.write("abcd", b"1");
    user.run("pack 温度 abcd -o p").exits(0);
    let table = user.run("list p").exits(0).text();
    assert!(table.contains("\n温度   1 B") && table.contains("\nabcd   1 B"), "{table}");
}
