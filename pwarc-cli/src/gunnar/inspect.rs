//! `list` and `verify` for one GUNNARAF archive.

use std::io;

use anyhow::Result;
use gunnar_archive::{Archive, MAGIC, Segment};
use pwarc_core::fs::File;
use pwarc_core::{Digest, ReadAt, Span};
use serde_json::{Value, json};

use crate::context::{Context, Exit};
use crate::inspect::{Findings, Format, Problem};
use crate::ui;

pub const FORMAT: Format = Format { name: "gunnaraf", recognises, list, verify };

fn recognises(file: &File) -> io::Result<bool> {
    Ok(file.read_span(Span::first(file.size()?.min(MAGIC.len() as u64)))? == MAGIC)
}

fn open(file: File) -> Result<Archive> {
    Ok(Archive::from_source(file.path().display().to_string(), file)?)
}

pub fn segments(segments: &[Segment]) -> Value {
    let row = |it: &Segment| {
        let sha256 = Digest::from(it.sha256).to_string();
        json!({ "name": it.name, "fromOffset": it.from_offset, "len": it.len, "sha256": sha256 })
    };
    segments.iter().map(row).collect()
}

fn list(file: File, context: &Context) -> Result<Exit> {
    let archive = open(file)?;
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
        let row = |it: &Segment| [it.from_offset.to_string(), it.len.to_string(), it.name.clone()];
        ui::table([">OFFSET", ">BYTES", "SEGMENT"], header.segments.iter().map(row))?;
    }
    Ok(Exit::Done)
}

fn verify(file: File, context: &Context) -> Result<Findings> {
    let archive = open(file)?;
    let entries = archive.header().segments.len();
    let verified = gunnar_archive::verify([archive], &context.control)?;
    let mut findings = Findings { entries, bytes: verified.bytes, ..Findings::default() };
    for finding in verified.findings {
        if finding.is_damage() {
            findings.problems.push(Problem { entry: None, error: finding.to_string() });
        } else {
            findings.warnings.push(finding.to_string());
        }
    }
    if verified.from_generation > 0 {
        findings.warnings.push("an increment, checked alone; `pwarc gunnar verify FILE...` checks a chain".into());
    }
    Ok(findings)
}
