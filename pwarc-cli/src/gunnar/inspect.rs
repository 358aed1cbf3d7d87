//! `list` for one GUNNARAF archive.

use anyhow::Result;
use gunnar_archive::Segment;
use pwarc_any::{Format, Source};
use pwarc_core::Digest;
use serde_json::{Value, json};

use crate::context::{Context, Exit};
use crate::ui;

pub fn segments(segments: &[Segment]) -> Value {
    let row = |segment: &Segment| {
        let sha256 = Digest::from(segment.sha256).to_string();
        json!({ "name": segment.name, "fromOffset": segment.from_offset, "len": segment.len, "sha256": sha256 })
    };
    segments.iter().map(row).collect()
}

pub fn list(source: Source, context: &Context) -> Result<Exit> {
    let archive = pwarc_any::gunnar::from_source(source)?;
    let header = archive.header();
    if context.json {
        ui::json(&json!({
            "format": Format::Gunnar.name(),
            "version": header.version,
            "fromGeneration": header.from_generation,
            "toGeneration": header.to_generation,
            "basePrefixSha256": Digest::from(header.base_prefix_sha256).to_string(),
            "segments": segments(&header.segments),
        }))?;
    } else {
        ui::lines([format!("GUNNARAF: {}", super::describe(header.from_generation, header.to_generation))])?;
        let row = |segment: &Segment| [segment.from_offset.to_string(), segment.len.to_string(), segment.name.clone()];
        ui::table([">OFFSET", ">BYTES", "SEGMENT"], header.segments.iter().map(row))?;
    }
    Ok(Exit::Done)
}
