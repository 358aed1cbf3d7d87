//! The command against the Go `age` program and a real MinIO. `cargo xtask ci storage` runs these.

use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pwarc_io::Control;
use pwarc_io::place::{Place, Settings};
use pwarc_testkit::object_server::{ObjectServer, test_environment};
use pwarc_testkit::proxy::{Proxy, Treatment};
use pwarc_testkit::{Rng, read_tree};
use tempfile::TempDir;

use crate::backup::Machine;
use crate::run::{Run, finish};
use crate::storage::User;

fn tool(user: &User, line: &str) -> Run {
    let mut words = line.split(' ');
    finish(Command::new(words.next().unwrap()).args(words).current_dir(user.path())).exits(0)
}

#[test]
#[ignore = "needs age 1.3 or later"]
fn age_opens_our_files_and_we_open_its() {
    let user = User::of(ObjectServer::start().address());
    user.run("keygen -o ours").exits(0);
    tool(&user, "age-keygen -pq -o quantum");
    tool(&user, "age-keygen -o classic");
    assert_eq!(tool(&user, "age-keygen -y ours").stdout, user.read("ours.pub"));
    for key in ["ours", "quantum", "classic"] {
        let public = tool(&user, &format!("age-keygen -y {key}")).text();
        let public = public.trim();
        user.run(&format!("pack in -o by-us --force --codec stored --encrypt-to {public}")).exits(0);
        tool(&user, &format!("age -d -i {key} -o plain by-us"));
        user.run("verify plain").exits(0).says("3 entries");
        tool(&user, &format!("age -r {public} -o by-age plain"));
        assert!(user.run(&format!("cat by-age b --identity {key}")).exits(0).stdout == user.read("in/b"));
        user.run(&format!("remove by-age c --identity {key}")).exits(0);
        tool(&user, &format!("age -d -i {key} -o plain by-age"));
        user.run("verify plain").exits(0).says("2 entries");
    }
    user.run("pack in -o mixed --encrypt-to ours.pub --encrypt-to classic").exits(2).says("both post-quantum");
    tool(&user, "age -a -R ours.pub -o armored plain");
    user.run("list armored --identity ours").exits(2).says("text form");
}

/// A MinIO on loopback with the bucket `test`, which is stopped when this is dropped.
struct Minio {
    address: SocketAddr,
    process: Child,
    _folder: TempDir,
}

impl Minio {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let process = Command::new("minio")
            .args(["server", "data", "--certs-dir", "certs", "--quiet", "--address", &address.to_string()])
            .envs([("MINIO_ROOT_USER", "testkey"), ("MINIO_ROOT_PASSWORD", "testsecret123")])
            .envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")))
            .env("HOME", folder.path())
            .current_dir(folder.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let minio = Self { address, process, _folder: folder };
        let mut make_bucket = Command::new("curl");
        make_bucket.args(["-fs", "--noproxy", "*", "-X", "PUT", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
        make_bucket.args(["-u", "testkey:testsecret123", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        make_bucket.arg(format!("http://{address}/test"));
        let is_ready = (0..120).any(|_| {
            std::thread::sleep(Duration::from_millis(500));
            make_bucket.status().unwrap().success()
        });
        assert!(is_ready, "MinIO did not start");
        minio
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs minio and curl"]
fn minio_keeps_archives_also_over_a_bad_link() {
    let minio = Minio::start();
    let mut user = User::of(minio.address);
    let url = "s3://test/温+%41/p.pwarc";
    user.run(&format!("pack in -o {url} --codec stored")).exits(0);
    user.run(&format!("pack in/c -o {url}")).exits(2).says("already exists");
    user.run(&format!("protect {url}")).exits(0);
    user.run(&format!("remove {url} c")).exits(0);
    user.run(&format!("verify {url}")).exits(0).says("matches its parity");
    user.run("list s3://test/missing").exits(2).says("does not exist");
    user.run("pack in/c -o s3://missing/p").exits(2).says("the bucket does not exist");

    let place = Place::open("s3://test/温+%41", &Settings::from_vars(user.vars.clone()), &Control::new()).unwrap();
    place.put_new("data/empty", b"").unwrap();
    place.delete("p.pwarc.parity").unwrap();
    let names: Vec<_> = place.list("").unwrap().into_iter().map(|listed| listed.name).collect();
    assert_eq!(names, ["data/empty", "p.pwarc"]);

    user.vars.push(("AWS_SECRET_ACCESS_KEY", "wrongsecret".into()));
    let refused = user.run(&format!("list {url}")).exits(2).says("access was refused");
    assert!(!refused.stderr.contains("wrongsecret") && !refused.stderr.contains("testkey"));

    let faults = [Treatment::CutAfter(0), Treatment::Delay(Duration::from_millis(100)), Treatment::CutAfter(50_000)];
    let treat = move |reply: u64| faults.get(reply as usize % 4).copied().unwrap_or(Treatment::Pass);
    let user = User::of(Proxy::start(minio.address, None, treat).address());
    user.run("pack in -o s3://test/small --codec stored").exits(0);
    assert!(user.run("cat s3://test/small a").exits(0).stdout == user.read("in/a"));
    // This is large enough to be sent in parts.
    user.write("large", &Rng::new(1).bytes(1_000_003).repeat(68));
    user.run("pack large -o s3://test/large --codec stored").exits(0);
    user.run("verify s3://test/large").exits(0);
}

#[test]
#[ignore = "needs minio and curl"]
fn minio_keeps_an_upload_in_parts_whose_last_reply_is_lost() {
    // Before it come a look at the name, the start of the upload, five parts, and another look at the name.
    const LAST_REPLY: u64 = 8;
    let minio = Minio::start();
    let treat = |reply| if reply == LAST_REPLY { Treatment::CutAfter(0) } else { Treatment::Pass };
    let proxy = Proxy::start(minio.address, None, treat);
    let settings = Settings::from_vars(test_environment(proxy.address()));
    let place = Place::open("s3://test", &settings, &Control::new()).unwrap();
    let content = Rng::new(1).bytes(1_000_003).repeat(68);
    place.put("large", &content, pwarc_io::Existing::Refuse).unwrap();
    assert_eq!(place.list("").unwrap()[0].size, content.len() as u64);
}

#[test]
#[ignore = "needs minio and curl"]
fn minio_keeps_a_backup_and_restores_a_much_appended_session_in_few_requests() {
    let minio = Minio::start();
    let proxy = Proxy::start(minio.address, None, |_| Treatment::Pass);
    let root = tempfile::tempdir().unwrap();
    let [laptop, desktop] = ["laptop", "desktop"].map(|name| {
        let machine = Machine { vars: test_environment(proxy.address()), ..Machine::new(root.path(), name) };
        machine.run("backup init s3://test/backup --key ../key").exits(0);
        machine
    });
    let mut rng = Rng::new(1);
    laptop.say(&rng.token(3_000_000));
    for _ in 0..12 {
        laptop.say(&rng.token(1000));
        let before = proxy.replies();
        laptop.run("backup").exits(0);
        assert!(proxy.replies() - before <= 20, "{} requests", proxy.replies() - before);
    }
    let before = proxy.replies();
    desktop.run("backup restore first").exits(0);
    assert!(proxy.replies() - before <= 20, "{} requests", proxy.replies() - before);
    assert!(desktop.session() == laptop.session());
    desktop.run("backup check").exits(0);
    desktop.run("backup forget first --yes").exits(0);
    desktop.run("backup check").exits(0);
    laptop.run("backup list").exits(0).says("no sessions");
}

#[test]
#[ignore = "needs age 1.3 or later"]
fn age_and_unpack_get_a_session_out_of_a_backup() {
    let user = User::of(ObjectServer::start().address());
    let laptop = Machine::new(user.path(), "laptop");
    laptop.run("backup init ../place --key ../key").exits(0);
    for text in ["the start", "the tail"] {
        laptop.say(text);
        laptop.run("backup").exits(0);
    }
    for name in read_tree(&user.path().join("place/data")).keys() {
        tool(&user, &format!("age -d -i key -o {name}.pwarc place/data/{name}"));
        user.run(&format!("unpack {name}.pwarc -o out")).exits(0);
    }
    let pieces: Vec<_> = read_tree(&user.path().join("out")).into_values().collect();
    assert_eq!(pieces.len(), 2);
    assert_eq!(pieces.concat(), laptop.session());
}
