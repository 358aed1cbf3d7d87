//! Version 1: a block for each entry.

use std::io::Write;

use pwarc_core::json::Object;
use pwarc_core::{Digest, Pipeline};

use super::coder::{Coder, Method};
use super::new_entry::{blame, open};
use super::output::{Output, set_codec, set_content};
use crate::run::has_room;
use crate::{NewEntry, Options, Result};

/// An entry up to this size is one thread's job, in memory. A larger one is streamed, and its encoder gets all threads.
const HOLD_UP_TO: u64 = 16 << 20;

pub(super) fn add<W: Write>(
    output: &mut Output<W>,
    entries: Vec<NewEntry<'_>>,
    method: &Method,
    options: &Options,
) -> Result<()> {
    let mut entries = entries.into_iter().peekable();
    while entries.peek().is_some() {
        let runs = std::iter::from_fn(|| {
            let (mut run, mut bytes) = (Vec::new(), 0);
            while has_room(run.len(), bytes)
                && let Some(entry) = entries.next_if(|entry| entry.content.expected_size() <= HOLD_UP_TO)
            {
                bytes += entry.content.expected_size();
                run.push(entry);
            }
            (!run.is_empty()).then_some(Ok((run, bytes)))
        });
        Pipeline::new(&options.control).run(
            runs,
            |(_, bytes)| *bytes,
            <(Coder, Vec<u8>)>::default,
            |(coder, buffer), (run, _)| {
                run.into_iter().map(|entry| encode(entry, coder, buffer, method, options)).collect::<Result<Vec<_>>>()
            },
            |encoded| {
                encoded.into_iter().try_for_each(|(fields, block)| {
                    let stored = output.write(&block)?;
                    output.push_own(fields, stored)
                })
            },
        )?;
        if let Some(NewEntry { mut fields, content }) = entries.next() {
            let start = output.out.written();
            let mut opened = open(&*content, &mut fields, options).map_err(|error| blame(error, &fields))?;
            let digest =
                Coder::default().encode_stream(method, &mut opened.reader, opened.size, &mut output.out, options);
            let digest = digest.map_err(|error| blame(error, &fields))?;
            set_content(&mut fields, opened.size, digest);
            set_codec(&mut fields, &method.codec);
            output.push_own(fields, output.since(start)?)?;
        }
    }
    Ok(())
}

fn encode<'a>(
    entry: NewEntry<'a>,
    coder: &mut Coder,
    buffer: &mut Vec<u8>,
    method: &Method,
    options: &Options,
) -> Result<(Object<'a>, Vec<u8>)> {
    let NewEntry { mut fields, content } = entry;
    let block = open(&*content, &mut fields, options).and_then(|mut opened| {
        let (block, digest) = if opened.size <= HOLD_UP_TO {
            let len = opened.size as usize;
            if buffer.len() < len {
                buffer.resize(len, 0);
            }
            opened.reader.read_exact(&mut buffer[..len])?;
            let digest = Digest::of(&buffer[..len]);
            (coder.encode(method, &buffer[..len], options)?, digest)
        } else {
            // It has grown since the work was planned.
            let mut block = Vec::new();
            let digest = coder.encode_stream(method, &mut opened.reader, opened.size, &mut block, options)?;
            (block, digest)
        };
        set_content(&mut fields, opened.size, digest);
        Ok(block)
    });
    set_codec(&mut fields, &method.codec);
    let block = block.map_err(|error| blame(error, &fields))?;
    Ok((fields, block))
}
