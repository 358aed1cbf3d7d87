//! What the suites found: printed as it comes, and kept for the Markdown and JSON files.

use std::fmt;

use serde::Serialize;

use super::Measured;
use super::plot::Point;
use crate::table::Table;

/// The limit that a target sets.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// What a target's figure counts.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// A multiple of another figure.
    Times,
    MiB,
    Milliseconds,
    /// A number of things.
    Count,
}

impl Unit {
    fn suffix(self) -> &'static str {
        match self {
            Self::Times => "x",
            Self::MiB => " MiB",
            Self::Milliseconds => " ms",
            Self::Count => "",
        }
    }
}

#[derive(Serialize)]
struct Target {
    work: String,
    bound: Bound,
    unit: Unit,
    measured: Option<f64>,
    met: Option<bool>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item {
    Race { title: String, bytes: u64, results: Vec<Measured> },
    Table(Table),
    Note { text: String },
}

#[derive(Serialize)]
struct Suite {
    name: String,
    items: Vec<Item>,
    targets: Vec<Target>,
}

#[derive(Serialize)]
pub struct Report {
    machine: String,
    scale: f64,
    runs: u32,
    suites: Vec<Suite>,
    pub points: Vec<Point>,
    #[serde(skip)]
    pub parts: Vec<String>,
}

impl Report {
    pub fn new(scale: f64, runs: u32) -> Self {
        let report = Self { machine: machine(), scale, runs, suites: vec![], points: vec![], parts: vec![] };
        print!("{report}");
        report
    }

    pub fn begin(&mut self, name: &str) {
        println!("\n## {name}");
        self.suites.push(Suite { name: name.into(), items: Vec::new(), targets: Vec::new() });
    }

    fn suite(&mut self) -> &mut Suite {
        self.suites.last_mut().expect("a suite has begun")
    }

    pub fn add(&mut self, item: Item) {
        print!("\n{item}");
        self.suite().items.push(item);
    }

    pub fn target(&mut self, work: &str, measured: Option<f64>, bound: Bound, unit: Unit) {
        let met = measured.map(|value| match bound {
            Bound::AtLeast(least) => value >= least,
            Bound::AtMost(most) => value <= most,
        });
        self.suite().targets.push(Target { work: work.into(), bound, unit, measured, met });
    }

    pub fn end(&mut self) {
        print!("{}", self.suite().verdicts());
    }

    pub fn missed(&self) -> bool {
        self.suites.iter().flat_map(|suite| &suite.targets).any(|target| target.met == Some(false))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = if self.scale == 1.0 { String::new() } else { format!(", generated input at {}x", self.scale) };
        writeln!(f, "{}. Whole processes, best of up to {} runs{scale}.", self.machine, self.runs)?;
        for suite in &self.suites {
            writeln!(f, "\n## {}", suite.name)?;
            suite.items.iter().try_for_each(|item| write!(f, "\n{item}"))?;
            f.write_str(&suite.verdicts())?;
        }
        Ok(())
    }
}

impl Suite {
    fn verdicts(&self) -> String {
        let mut table = Table::new("Targets", &["Work", "Target", "Measured", "Result"]);
        for Target { work, bound, unit, measured, met } in &self.targets {
            let bound = match bound {
                Bound::AtLeast(least) => format!("at least {least}{}", unit.suffix()),
                Bound::AtMost(most) => format!("at most {most}{}", unit.suffix()),
            };
            let measured = measured.map(|value| figure(value) + unit.suffix()).unwrap_or_default();
            let result = met.map_or("not measured", |met| if met { "met" } else { "MISSED" });
            table.row([work.clone(), bound, measured, result.into()]);
        }
        if self.targets.is_empty() { String::new() } else { format!("\n{table}") }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note { text } => writeln!(f, "{text}"),
            Self::Table(table) => table.fmt(f),
            Self::Race { title, bytes, results } => {
                let mut table = Table::new(title, &["Command", "Time", "Speed", "CPU time", "Peak memory", "Output"]);
                for result in results {
                    let speed = (*bytes > 0).then(|| speed(*bytes, result.seconds));
                    let cpu = result.cpu_seconds.map(time);
                    let output = result.output_bytes.map(size);
                    let cells =
                        [Some(result.name.clone()), Some(time(result.seconds)), speed, cpu, memory(result), output];
                    table.row(cells.map(Option::unwrap_or_default));
                }
                table.fmt(f)
            }
        }
    }
}

/// `value` to three significant digits, or all of its whole part.
pub fn figure(value: f64) -> String {
    let decimals = [1.0, 10.0, 100.0].iter().filter(|&&limit| value < limit).count();
    format!("{value:.decimals$}")
}

pub fn time(seconds: f64) -> String {
    if seconds < 1.0 { figure(seconds * 1e3) + " ms" } else { figure(seconds) + " s" }
}

pub fn size(bytes: u64) -> String {
    let larger = [(1e9, " GB"), (1e6, " MB"), (1e3, " kB")].into_iter().find(|unit| bytes as f64 >= unit.0);
    larger.map_or(format!("{bytes} B"), |(factor, unit)| figure(bytes as f64 / factor) + unit)
}

pub fn speed(bytes: u64, seconds: f64) -> String {
    figure(bytes as f64 / 1e6 / seconds) + " MB/s"
}

pub fn memory(result: &Measured) -> Option<String> {
    result.peak_mib().map(|mib| format!("{mib:.0} MiB"))
}

fn machine() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find(|line| line.starts_with("model name")).and_then(|line| line.split_once(": "));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {cores} cores, {}", model.map_or(std::env::consts::ARCH, |model| model.1), std::env::consts::OS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_met_missed_or_not_measured() {
        let mut report = Report::new(1.0, 1);
        report.begin("suite");
        report.target("a", Some(2.0), Bound::AtLeast(2.0), Unit::Times);
        report.target("b", None, Bound::AtMost(1.0), Unit::Times);
        assert!(!report.missed());
        report.target("c", Some(200.4), Bound::AtMost(200.0), Unit::MiB);
        assert!(report.missed());
        let text = report.to_string();
        let results: Vec<_> = text.lines().rev().take(3).map(|line| line.split('|').nth(4).unwrap().trim()).collect();
        assert_eq!(results, ["MISSED", "not measured", "met"]);
    }
}
