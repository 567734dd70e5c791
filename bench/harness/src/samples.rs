//! Repeated measurements of one thing.

/// One or more measurements, in the order of their rounds.
#[derive(Clone, Debug)]
pub struct Samples(Vec<f64>);

impl Samples {
    /// One figure from each run.
    ///
    /// # Panics
    ///
    /// If there are no runs.
    pub fn of<T>(runs: impl IntoIterator<Item = T>, figure: impl FnMut(T) -> f64) -> Self {
        let figures: Vec<f64> = runs.into_iter().map(figure).collect();
        assert!(!figures.is_empty(), "nothing was measured");
        Self(figures)
    }

    /// The middle one, or the mean of the middle two.
    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    /// The smallest that is no less than `percent` in a hundred of them.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.sorted()[(self.0.len() * percent).div_ceil(100).clamp(1, self.0.len()) - 1]
    }

    /// The least and the most.
    pub fn spread(&self) -> (f64, f64) {
        (self.percentile(0), self.percentile(100))
    }

    /// The ratio to `other` in each round. If one has fewer measurements, they are repeated.
    pub(crate) fn over(&self, other: &Self) -> Self {
        let pairs = self.0.iter().cycle().zip(other.0.iter().cycle());
        Self::of(pairs.take(self.0.len().max(other.0.len())), |(over, under)| over / under)
    }

    fn sorted(&self) -> Vec<f64> {
        let mut figures = self.0.clone();
        figures.sort_by(f64::total_cmp);
        figures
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

    #[test]
    fn ratios_are_taken_within_a_round() {
        let samples = |figures: &[f64]| Samples::of(figures, |figure| *figure);
        assert_eq!(samples(&[8.0, 3.0]).over(&samples(&[2.0, 3.0])).spread(), (1.0, 4.0));
        assert_eq!(samples(&[6.0]).over(&samples(&[2.0, 3.0])).spread(), (2.0, 3.0));
    }
}
