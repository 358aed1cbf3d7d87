//! Shows how small each codec makes a file, in bounded memory: `cargo run -p pwarc-codec --example compare -- FILE`.

use std::fs::File;
use std::io::sink;

use pwarc_codec::{Control, Registry, encode_stream_checked};
use pwarc_core::HashWriter;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: compare FILE")?;
    for codec in Registry::default().iter() {
        let mut file = File::open(&path)?;
        let (size, level) = (file.metadata()?.len(), codec.levels().default);
        let mut output = HashWriter::new(sink());
        let (mut encoder, mut decoder) = (codec.encoder(level)?, codec.decoder()?);
        encode_stream_checked(&mut *encoder, &mut *decoder, &mut file, size, &mut output, &Control::new())?;
        println!("{:8} level {level:2}: {size} -> {} bytes", codec.name(), output.written());
    }
    Ok(())
}
