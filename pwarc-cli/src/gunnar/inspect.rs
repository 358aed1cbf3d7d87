//! `list` and `verify` for one GUNNARAF archive.

use std::io;

use anyhow::{Context as _, Result};
use gunnar_archive::{Archive, MAGIC, Segment};
use pwarc_core::{Digest, ReadAt, Span};
use serde_json::{Value, json};

use crate::archive::Source;
use crate::context::{Context, Exit};
use crate::inspect::{Findings, Format, Problem};
use crate::ui;

pub const FORMAT: Format = Format { name: "gunnaraf", recognises, list, verify, fail_if_damaged: None };

fn recognises(source: &Source) -> io::Result<bool> {
    Ok(source.read_span(Span::first(source.size()?.min(MAGIC.len() as u64)))? == MAGIC)
}

pub fn open(source: Source) -> Result<Archive> {
    let name = source.name.clone();
    Ok(Archive::from_source(source).with_context(|| name.clone())?.named(name))
}

pub fn segments(segments: &[Segment]) -> Value {
    let row = |segment: &Segment| {
        let sha256 = Digest::from(segment.sha256).to_string();
        json!({ "name": segment.name, "fromOffset": segment.from_offset, "len": segment.len, "sha256": sha256 })
    };
    segments.iter().map(row).collect()
}

fn list(source: Source, context: &Context) -> Result<Exit> {
    let archive = open(source)?;
    let header = archive.header();
    if context.json {
        ui::json(&json!({
            "format": FORMAT.name,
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

fn verify(source: Source, context: &Context) -> Result<Findings> {
    let archive = open(source)?;
    let verification = archive.verify(&context.control)?;
    let mut findings = Findings {
        entries: archive.header().segments.len(),
        bytes: verification.bytes,
        problems: verification.damage.iter().map(|error| Problem { entry: None, error: error.to_string() }).collect(),
        ..Findings::default()
    };
    findings.warnings.extend(verification.findings.iter().map(ToString::to_string));
    if verification.is_sound() && archive.header().from_generation > 0 {
        findings.warnings.push("an increment, checked alone; `pwarc gunnar verify FILE...` checks a chain".into());
    }
    Ok(findings)
}
