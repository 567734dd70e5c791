//! Draws trees in a terminal.

use std::io::{self, Write};

use crate::terminal::styles::DIM;

/// Lines are indented this far at most, or a chain would take space quadratic in its length.
const INDENTED: usize = 24;

/// One entry of a tree. Its text must be [safe](crate::terminal::safe) already.
pub struct Row {
    /// The top is at 0.
    pub depth: usize,
    /// Its line.
    pub text: String,
    /// Further lines that belong to it.
    pub notes: Vec<String>,
}

impl Row {
    /// A row without notes.
    pub fn new(depth: usize, text: String) -> Self {
        Self { depth, text, notes: Vec::new() }
    }
}

/// Writes `rows`, each of which is followed by those below it.
pub fn draw(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    let level = |row: &Row| row.depth.min(INDENTED);
    let (mut has_sibling, mut continues) = (vec![false; rows.len()], Vec::new());
    for (at, row) in rows.iter().enumerate().rev() {
        continues.resize(level(row) + 1, false);
        has_sibling[at] = std::mem::replace(&mut continues[level(row)], true);
    }
    let mut guides: Vec<&str> = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        guides.truncate(level(row).saturating_sub(1));
        if row.depth > 0 {
            let (fork, guide) = if has_sibling[at] { ("├─ ", "│  ") } else { ("└─ ", "   ") };
            let depth = if row.depth > INDENTED { format!("[depth {}] ", row.depth) } else { String::new() };
            write!(out, "{DIM}{}{fork}{depth}{DIM:#}", guides.concat())?;
            guides.push(guide);
        }
        writeln!(out, "{}", row.text)?;
        let has_child = rows.get(at + 1).is_some_and(|next| level(next) > level(row));
        let stem = if has_child {
            "│  "
        } else if row.depth == 0 {
            "   "
        } else {
            ""
        };
        for note in &row.notes {
            writeln!(out, "{DIM}{}{stem}{DIM:#}{note}", guides.concat())?;
        }
    }
    Ok(())
}
