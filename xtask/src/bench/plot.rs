//! The plot of compression ratio against packing speed.

use std::fmt::Write;

use serde::Serialize;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 520.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 64.0;
const BOTTOM: f64 = HEIGHT - 56.0;
const COLOURS: [&str; 5] = ["#0072b2", "#009e73", "#cc79a7", "#d55e00", "#e69f00"];
const GREY: &str = "#555";

/// One way to pack.
#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub label: String,
    /// Points of one series share a colour and a line. Other programs have none.
    pub series: Option<&'static str>,
    pub megabytes_per_second: f64,
    pub ratio: f64,
    /// Whether one session can be read without decoding the others.
    pub seekable: bool,
}

pub fn svg(points: &[Point]) -> String {
    let range = |of: fn(&Point) -> f64| {
        points.iter().map(of).fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
    };
    let (slowest, fastest) = range(|point| point.megabytes_per_second.log10());
    let slow = slowest - 0.15;
    let fast = fastest + 0.3;
    let (least_ratio, most_ratio) = range(|point| point.ratio);
    let step = ((most_ratio - least_ratio) / 8.0).ceil().max(1.0);
    let low = ((least_ratio - 0.2) / step).floor() * step;
    let high = ((most_ratio + 0.2) / step).ceil() * step;
    let x = |speed: f64| LEFT + (speed.log10() - slow) / (fast - slow) * (RIGHT - LEFT);
    let y = |ratio: f64| BOTTOM - (ratio - low) / (high - low) * (BOTTOM - TOP);
    let place = |point: &Point| (x(point.megabytes_per_second), y(point.ratio));

    let mut canvas = Canvas::default();
    for speed in (-2..6).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power))) {
        if (slow..fast).contains(&speed.log10()) {
            canvas.line(&[(x(speed), TOP), (x(speed), BOTTOM)], "#e6e6e6");
            canvas.text((x(speed), BOTTOM + 18.0), "middle", GREY, &speed.to_string());
        }
    }
    for ratio in (0..).map(|index| low + f64::from(index) * step).take_while(|&ratio| ratio <= high) {
        canvas.line(&[(LEFT, y(ratio)), (RIGHT, y(ratio))], "#e6e6e6");
        canvas.text((LEFT - 8.0, y(ratio) + 4.0), "end", GREY, &format!("{ratio}x"));
    }
    canvas.text(((LEFT + RIGHT) / 2.0, HEIGHT - 14.0), "middle", "#000", "Packing speed in MB/s (logarithmic)");
    canvas.text((LEFT - 40.0, TOP - 14.0), "start", "#000", "Compression ratio");
    let legend = "Colour: pwarc. Grey: other programs. Hollow: reading one session decodes those before it.";
    canvas.text((RIGHT, TOP - 14.0), "end", GREY, legend);
    canvas.text((WIDTH / 2.0, 24.0), "middle", "#000", "Size against speed: up and to the right is better");

    let series = points.chunk_by(|a, b| a.series == b.series);
    let colours = series.clone().filter(|run| run[0].series.is_some()).zip(COLOURS.into_iter().cycle());
    let coloured: Vec<_> = colours.chain(series.filter(|run| run[0].series.is_none()).map(|run| (run, GREY))).collect();
    for &(run, colour) in &coloured {
        if colour != GREY {
            canvas.line(&run.iter().map(place).collect::<Vec<_>>(), colour);
        }
        run.iter().for_each(|point| canvas.dot(place(point), colour, point.seekable));
    }
    for (run, colour) in coloured {
        run.iter().for_each(|point| canvas.label(place(point), colour, &point.label));
    }
    let size = format!(r#"viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13""#);
    let background = r##"<rect width="100%" height="100%" fill="#fff"/>"##;
    format!("<svg xmlns=\"http://www.w3.org/2000/svg\" {size}>\n{background}\n{}</svg>\n", canvas.body)
}

#[derive(Default)]
struct Canvas {
    body: String,
    /// The boxes of the dots and labels so far, as left, top, right and bottom. A new label avoids them.
    taken: Vec<[f64; 4]>,
}

impl Canvas {
    fn line(&mut self, places: &[(f64, f64)], colour: &str) {
        let points: Vec<_> = places.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        writeln!(self.body, r#"<polyline points="{}" fill="none" stroke="{colour}"/>"#, points.join(" ")).unwrap();
    }

    fn text(&mut self, (x, y): (f64, f64), anchor: &str, colour: &str, text: &str) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        writeln!(self.body, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#)
            .unwrap();
    }

    fn dot(&mut self, (x, y): (f64, f64), colour: &str, filled: bool) {
        let paint = format!(r#"fill="{}" stroke="{colour}" stroke-width="2""#, if filled { colour } else { "#fff" });
        writeln!(self.body, r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" {paint}/>"#).unwrap();
        self.taken.push([x - 6.0, y - 6.0, x + 6.0, y + 6.0]);
    }

    /// Writes `text` beside a dot, on the side where it hides the least of other dots and labels.
    fn label(&mut self, (x, y): (f64, f64), colour: &str, text: &str) {
        let width = text.chars().count() as f64 * 6.3;
        let before = -width - 7.0;
        let over = -width / 2.0;
        let sides =
            [(7.0, -16.0), (9.0, -7.0), (before, 3.0), (before - 2.0, -7.0), (over, -22.0), (over, 8.0), (7.0, 3.0)];
        let overlap = |[left, top, right, bottom]: &[f64; 4]| {
            let shared = |other: &[f64; 4]| {
                (right.min(other[2]) - left.max(other[0])).max(0.0)
                    * (bottom.min(other[3]) - top.max(other[1])).max(0.0)
            };
            self.taken.iter().map(shared).sum::<f64>() + ((LEFT - left).max(0.0) + (right - WIDTH).max(0.0)) * 14.0
        };
        let boxes = sides.map(|(dx, dy)| [x + dx, y + dy, x + dx + width, y + dy + 14.0]);
        let best = boxes.into_iter().min_by(|a, b| overlap(a).total_cmp(&overlap(b))).expect("there are sides");
        self.text(((best[0] + best[2]) / 2.0, best[3] - 3.0), "middle", colour, text);
        self.taken.push(best);
    }
}
