//! Merges packages into a new one, without compressing anything again where their versions agree.
//!
//! `cargo run -p pwarc-format --example merge -- all.pwarc first.pwarc second.pwarc`

use pwarc_core::fs::Existing;
use pwarc_format::{Compression, Options, Package, create};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut paths = std::env::args_os().skip(1);
    let output = paths.next().ok_or("usage: merge OUTPUT PACKAGE...")?;
    let packages = paths.map(Package::open).collect::<Result<Vec<_>, _>>()?;
    for package in &packages {
        if let Some((_, damage)) = package.verify()?.pop() {
            return Err(damage.into());
        }
    }
    let compression = packages.first().map(Compression::like).unwrap_or_default();
    let summary = create(output, Existing::Refuse, &compression, &Options::default(), |writer| {
        packages.iter().try_for_each(|package| writer.copy(package, package.entries()))
    })?;
    println!("{} entries in {} bytes", summary.entries.len(), summary.package_size);
    Ok(())
}
