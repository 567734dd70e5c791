//! The ratios against peers, kept in `target/bench` so that separate runs add up to one chart.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{ROUNDS, workspace};

/// How many times prereq's cost the best peer's is.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Lead {
    pub name: String,
    pub peer: String,
    pub ratio: f64,
    pub spread: (f64, f64),
    /// The least ratio that meets the target.
    pub goal: f64,
}

/// One section of a report.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Section {
    pub benchmark: String,
    pub title: String,
    pub rounds: usize,
    pub leads: Vec<Lead>,
}

fn file() -> PathBuf {
    workspace().join("target/bench/ratios.json")
}

impl Section {
    /// All that have been saved, by benchmark and then in the order of their first run.
    pub fn load() -> Result<Vec<Self>> {
        if !file().exists() {
            return Ok(Vec::new());
        }
        serde_json::from_slice(&fs::read(file())?)
            .with_context(|| format!("cannot read {}", file().display()))
    }

    /// Replaces the saved section of this title, unless this is a trial with fewer rounds.
    pub fn save(&self) -> Result<()> {
        let mut all = Self::load()?;
        match all.iter_mut().find(|old| old.benchmark == self.benchmark && old.title == self.title) {
            Some(old) if self.rounds < old.rounds.min(ROUNDS) => return Ok(()),
            Some(old) => old.clone_from(self),
            None => all.push(self.clone()),
        }
        all.sort_by(|a, b| a.benchmark.cmp(&b.benchmark));
        fs::create_dir_all(file().with_file_name(""))?;
        Ok(fs::write(file(), serde_json::to_vec_pretty(&all)?)?)
    }
}
