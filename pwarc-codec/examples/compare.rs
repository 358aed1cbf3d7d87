//! Shows how small each codec makes a file, in bounded memory: `cargo run -p pwarc-codec --example compare -- FILE`.

use std::fs::File;
use std::io::{self, Write};

use pwarc_codec::{Control, Registry, encode_stream_checked};

struct ByteCounter(usize);

impl Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: compare FILE")?;
    for codec in Registry::default().iter() {
        let mut file = File::open(&path)?;
        let size = file.metadata()?.len();
        let level = codec.levels().default;
        let mut encoder = codec.encoder(level)?;
        let mut decoder = codec.decoder()?;
        let mut output = ByteCounter(0);
        encode_stream_checked(&mut *encoder, &mut *decoder, &mut file, size, &mut output, &Control::new())?;
        println!("{:8} level {level:2}: {size} -> {} bytes", codec.name(), output.0);
    }
    Ok(())
}
