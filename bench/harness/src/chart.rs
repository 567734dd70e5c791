//! The chart of every saved ratio against the best peer.

use std::{fmt::Write, fs, path::Path};

use anyhow::{Result, ensure};

use crate::saved::{Lead, Section};

const WIDTH: f64 = 960.0;
/// Where the axis begins and ends. Names go to its left, and figures to its right.
const AXIS: (f64, f64) = (270.0, 690.0);
const TOP: f64 = 76.0;
const ROW: f64 = 20.0;

/// Writes an SVG chart of the saved results that had at least this many rounds.
pub fn draw_chart(rounds: usize, file: &Path) -> Result<()> {
    let mut sections = Section::load()?;
    sections.retain(|section| section.rounds >= rounds);
    ensure!(!sections.is_empty(), "no results of {rounds} rounds are saved: run a benchmark first");
    fs::write(file, svg(&sections)?)?;
    println!("wrote {}", file.display());
    Ok(())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

fn svg(sections: &[Section]) -> Result<String> {
    // The axis is logarithmic, and spans whole powers of two.
    let leads = sections.iter().flat_map(|section| &section.leads);
    let powers = leads.flat_map(|lead| [lead.spread.0, lead.spread.1, lead.goal]).map(f64::log2);
    let (low, high) = powers
        .fold((-1.0_f64, 1.0_f64), |(low, high), power| (low.min(power.floor()), high.max(power.ceil())));
    let x = |ratio: f64| (AXIS.0 + (AXIS.1 - AXIS.0) * (ratio.log2() - low) / (high - low)).round();

    let (mut rows, mut y) = (String::new(), TOP);
    for Section { benchmark, title, leads, .. } in sections {
        y += ROW + 6.0;
        writeln!(rows, r#"<text x="12" y="{y}" class="title">{benchmark}: {}</text>"#, escape(title))?;
        for Lead { name, peer, ratio, spread, goal } in leads {
            y += ROW;
            let (colour, verdict) = if ratio >= goal { ("#4c9be8", "") } else { ("#f0883e", ", missed") };
            let (name, peer, middle, figures) = (escape(name), escape(peer), y - 4.0, AXIS.1 + 16.0);
            let [even, end, least, most, goal] = [1.0, *ratio, spread.0, spread.1, *goal].map(x);
            writeln!(
                rows,
                r##"<text x="24" y="{y}">{name}</text>
<path d="M{even} {middle}H{end}" stroke="{colour}" stroke-width="12"/>
<path d="M{least} {middle}H{most}" stroke="#444"/>
<path d="M{goal} {middle}m0 -8v16" stroke="#000" stroke-width="2"/>
<text x="{figures}" y="{y}">{ratio:.2}x {peer}{verdict}</text>"##
            )?;
        }
    }

    let (mut grid, bottom, height) = (String::new(), y + 8.0, y + ROW);
    for tick in std::iter::successors(Some(low.exp2()), |tick| Some(tick * 2.0)) {
        if tick > high.exp2() {
            break;
        }
        let (at, label) =
            (x(tick), if tick < 1.0 { format!("1/{}", tick.recip()) } else { tick.to_string() });
        writeln!(grid, r##"<path d="M{at} {TOP}V{bottom}" stroke="#e4e4e4"/>"##)?;
        writeln!(grid, r#"<text x="{at}" y="{TOP}" dy="-6" text-anchor="middle">{label}</text>"#)?;
    }
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">
<style>.title {{ font-weight: bold }}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" class="title" font-size="15">The best peer's cost over prereq's: further right is better</text>
<text x="12" y="44">A bar is the ratio of medians, a thin line its spread over the rounds, and a black mark the target.</text>
{grid}{rows}</svg>
"##
    ))
}
