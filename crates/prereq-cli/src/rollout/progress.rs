//! On a terminal: how far the run is, and what is blocking at this moment.

use std::{
    io::{IsTerminal, stdout},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use prereq::rollout::{Rollout, State};

use super::{
    Wording,
    lines::{name, reasons},
};

const BLOCKERS: usize = 5;
const WIDTH: usize = 160;
const FRAME: Duration = Duration::from_millis(100);

pub(super) struct Progress {
    bar: ProgressBar,
    drawn: Instant,
}

impl Progress {
    /// It shows nothing unless it `is_wanted`, and both streams are a terminal.
    pub fn start(is_wanted: bool) -> Self {
        let is_shown = is_wanted && stdout().is_terminal();
        let target = if is_shown { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let style = ProgressStyle::with_template("{spinner} {elapsed} {msg}").expect("the template is valid");
        Self { bar: ProgressBar::with_draw_target(None, target).with_style(style), drawn: Instant::now() }
    }

    /// Takes the display out of the way while `write` prints.
    pub fn above<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    pub fn show(&mut self, rollout: &Rollout<'_>, wording: Wording) {
        if self.bar.is_hidden() || self.drawn.elapsed() < FRAME {
            return;
        }
        self.drawn = Instant::now();
        let (mut all, mut done, mut blocked) = (0, 0, Vec::new());
        for outcome in rollout.outcomes() {
            all += 1;
            match outcome.state {
                State::Held | State::Waiting => {
                    blocked.extend((!outcome.causes.is_empty()).then_some(outcome));
                }
                State::Failed => {}
                State::Applied | State::Unchanged | State::Ready | State::Tolerated => done += 1,
            }
        }
        let mut lines = vec![format!("{done} of {all} {}", wording.reached())];
        // Those that others wait for come first, as they do in the order of writing.
        for outcome in blocked.iter().take(BLOCKERS) {
            let line = format!("  {}: {}", name(outcome.object), reasons(outcome.object, outcome.causes));
            lines.push(line.chars().take(WIDTH).collect());
        }
        lines.extend((blocked.len() > BLOCKERS).then(|| format!("  and {} more", blocked.len() - BLOCKERS)));
        self.bar.set_message(lines.join("\n"));
        self.bar.tick();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
