//! The Markdown pages of the repository: their links lead somewhere, and their command lines are ones that `pwarc` takes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use comrak::nodes::NodeValue;
use comrak::{Anchorizer, Arena, Options, parse_document};

use crate::run::pwarc;

/// What the tests need to know of one page.
#[derive(Default)]
struct Page {
    /// The targets of its links and images.
    links: Vec<String>,
    /// The anchors of its headings, spelled as GitHub does.
    anchors: Vec<String>,
    /// Its inline code, and each line of its shell examples.
    code: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let mut options = Options::default();
        options.extension.table = true;
        let arena = Arena::new();
        let mut anchorizer = Anchorizer::new();
        let mut page = Self::default();
        for node in parse_document(&arena, &text, &options).descendants() {
            match &node.data.borrow().value {
                NodeValue::Link(link) | NodeValue::Image(link) => page.links.push(link.url.clone()),
                NodeValue::Heading(_) => page.anchors.push(anchorizer.anchorize(&node.collect_text())),
                NodeValue::Code(code) => page.code.push(code.literal.clone()),
                NodeValue::CodeBlock(block) if block.info == "sh" => {
                    page.code.extend(block.literal.replace("\\\n", " ").lines().map(String::from));
                }
                _ => {}
            }
        }
        page
    }
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The Markdown files in and below `folder`, without those that a build or an installation put there.
fn pages(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_ours = !name.starts_with('.') && name != "target" && name != "node_modules";
        if is_ours && entry.file_type().unwrap().is_dir() {
            found.extend(pages(&entry.path()));
        } else if name.ends_with(".md") {
            found.push(entry.path());
        }
    }
    found
}

/// The arguments of each call of `pwarc` in a line of shell code.
fn calls(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_default();
    let ends_a_command = |word: &String| ["|", "&&", "&", ">", "{", "}"].contains(&word.as_str());
    let arguments = |command: &[String]| match command {
        [program, arguments @ ..] if program == "pwarc" => Some(arguments.to_vec()),
        _ => None,
    };
    words.split(ends_a_command).filter_map(arguments).collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let mut checked = 0;
    let mut broken = Vec::new();
    for path in pages(repository()) {
        for link in Page::read(&path).links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || Page::read(&target).anchors.iter().any(|known| known == anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", path.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 50, "only {checked} links were found");
    assert!(broken.is_empty(), "{broken:#?}");
}

/// With `--help` at its end, a command line is parsed up to there and not run. So this finds an unknown command, option
/// or value, but not a missing argument, which the pages often leave out on purpose.
#[test]
fn every_command_line_is_one_that_pwarc_takes() {
    let code = pages(repository()).into_iter().flat_map(|path| Page::read(&path).code);
    let all: BTreeSet<_> = code.flat_map(|line| calls(&line)).collect();
    assert!(all.len() > 50, "only {} command lines were found", all.len());

    let folder = tempfile::tempdir().unwrap();
    let mut refused = Vec::new();
    for call in &all {
        let arguments = call.iter().map(String::as_str).filter(|word| *word != "COMMAND");
        let run = pwarc(folder.path(), &arguments.chain(["--help"]).collect::<Vec<_>>());
        if run.code != 0 {
            refused.push(format!("pwarc {}: {}", call.join(" "), run.stderr));
        }
    }
    assert!(refused.is_empty(), "{refused:#?}");
}
