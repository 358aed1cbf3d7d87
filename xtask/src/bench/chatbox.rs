//! Chatbox backups beside Info-ZIP on the same entries.

use anyhow::Result;

use super::Bound::{AtLeast, AtMost};
use super::Unit::{MiB, Times};
use super::report::size;
use super::{Bench, Contender, Measured};
use crate::chats;
use crate::project::{Run, cmd, installed, remove, size_of};

pub fn run(bench: &mut Bench) -> Result<()> {
    for (part, label, text_mb, images_mb) in [("chats", "Chats", 60, 0), ("images", "Chats with images", 400, 200)] {
        if !bench.part(part) {
            continue;
        }
        if installed("zip") && installed("unzip") {
            let image_bytes = if images_mb == 0 { 0 } else { bench.scaled(images_mb * 1_000_000) };
            ordinary(bench, label, bench.scaled(text_mb * 1_000_000), image_bytes)?;
        } else {
            bench.note("Left out, because zip or unzip is not installed.");
        }
    }
    if bench.part("many") {
        let most = bench.scaled(50_000).min(50_000);
        let few = tiny(bench, most.div_ceil(10))?;
        let many = tiny(bench, most)?;
        bench.target(
            "Ten times the chats and resources: time to verify",
            few[0].speedup(&many[0]),
            AtMost(13.0),
            Times,
        );
    }
    Ok(())
}

fn ordinary(bench: &mut Bench, label: &str, text_bytes: u64, image_bytes: u64) -> Result<()> {
    let pwarc = bench.pwarc.clone();
    let work = bench.path("ordinary");
    let [store, backup, entries, out, out_zip] =
        ["store", "backup.zip", "entries", "out", "out.zip"].map(|name| work.join(name));
    chats::write_ordinary(&store, &chats::texts_of(&bench.sessions()?)?, text_bytes, image_bytes)?;
    cmd!(pwarc, "chatbox", "export", store, "-o", backup).read()?;
    cmd!("unzip", "-q", backup, "-d", entries).read()?;
    let bytes = size_of(&entries)?;
    let title = |work| format!("{label}, {}: {work}", size(bytes));
    let zips = |name, command| Contender::new(name, command).output(&out_zip);
    let fills = |name, command| Contender::new(name, command).output(&out);

    let mut zip = cmd!("zip", "-6", "-q", "-r", "-D", "-X", out_zip, ".");
    zip.current_dir(&entries);
    let export =
        vec![zips("zip -6", zip), zips("pwarc chatbox export", cmd!(pwarc, "chatbox", "export", store, "-o", out_zip))];
    let export = bench.race(&title("export"), bytes, export)?;
    let verify = vec![
        Contender::new("unzip -t", cmd!("unzip", "-tq", backup)),
        Contender::new("pwarc verify", cmd!(pwarc, "verify", backup)),
    ];
    let verify = bench.race(&title("verify"), bytes, verify)?;
    let import = vec![
        fills("unzip, not synced", cmd!("unzip", "-q", backup, "-d", out)),
        fills("pwarc chatbox import, synced", cmd!(pwarc, "chatbox", "import", backup, "--into", out)),
    ];
    let import = bench.race(&title("import"), bytes, import)?;
    let others = vec![
        Contender::new("pwarc list", cmd!(pwarc, "list", backup)),
        zips("pwarc chatbox convert", cmd!(pwarc, "chatbox", "convert", backup, "-o", out_zip)),
        zips("pwarc chatbox merge, with itself", cmd!(pwarc, "chatbox", "merge", backup, backup, "-o", out_zip)),
        fills("pwarc chatbox markdown", cmd!(pwarc, "chatbox", "markdown", backup, "-o", out)),
    ];
    let others = bench.race(&title("the other commands"), 0, others)?;

    let speedup = |pair: &[Measured]| pair[1].speedup(&pair[0]);
    bench.target(&format!("{label}: export against `zip -6`"), speedup(&export), AtLeast(4.0), Times);
    bench.target(&format!("{label}: size against `zip -6`"), export[1].size_against(&export[0]), AtMost(1.03), Times);
    bench.target(&format!("{label}: verify against `unzip -t`"), speedup(&verify), AtLeast(3.0), Times);
    bench.target(&format!("{label}: import against `unzip`"), speedup(&import), AtLeast(1.5), Times);
    let ours = [&export[1], &verify[1], &import[1]].into_iter().chain(&others);
    bench.target(&format!("{label}: memory"), ours.filter_map(Measured::peak_mib).reduce(f64::max), AtMost(80.0), MiB);
    remove(&work)
}

fn tiny(bench: &mut Bench, count: u64) -> Result<Vec<Measured>> {
    let pwarc = bench.pwarc.clone();
    let work = bench.path("tiny");
    let [store, backup, out] = ["store", "backup.zip", "out"].map(|name| work.join(name));
    chats::write_tiny(&store, count, count)?;
    cmd!(pwarc, "chatbox", "export", store, "-o", backup).read()?;
    let contenders = vec![
        Contender::new("pwarc verify", cmd!(pwarc, "verify", backup)),
        Contender::new("pwarc chatbox export", cmd!(pwarc, "chatbox", "export", store, "-o", out)).output(&out),
        Contender::new("pwarc chatbox import", cmd!(pwarc, "chatbox", "import", backup, "--into", out)).output(&out),
    ];
    let results = bench.race(&format!("{count} tiny chats and as many resources"), 0, contenders)?;
    remove(&work).map(|()| results)
}
