//! Repeated measurements of one thing.

/// One or more measurements, in order of size.
#[derive(Clone, Debug)]
pub struct Samples(Vec<f64>);

impl Samples {
    /// One figure from each run.
    ///
    /// # Panics
    ///
    /// If there are no runs.
    pub fn of<T>(runs: impl IntoIterator<Item = T>, figure: impl FnMut(T) -> f64) -> Self {
        let mut figures: Vec<f64> = runs.into_iter().map(figure).collect();
        assert!(!figures.is_empty(), "nothing was measured");
        figures.sort_by(f64::total_cmp);
        Self(figures)
    }

    /// The middle one, or the mean of the middle two.
    pub fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }

    /// The smallest that is no less than `percent` in a hundred of them.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100).clamp(1, self.0.len()) - 1]
    }

    /// The least and the most.
    pub fn spread(&self) -> (f64, f64) {
        (self.percentile(0), self.percentile(100))
    }
}

#[cfg(test)]
mod tests {
    use super::Samples;

    #[test]
    fn ranks_are_taken_in_order_of_size() {
        let samples = Samples::of((1..=200).rev(), f64::from);
        assert_eq!((samples.median(), samples.percentile(99)), (100.5, 198.0));
        assert_eq!(samples.spread(), (1.0, 200.0));
    }
}
