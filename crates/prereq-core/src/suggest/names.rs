//! Which names are slips of the hand for which.

use std::cmp::Ordering;

use smol_str::SmolStr;

/// How many names on each side of the wanted one are compared with it, in each order.
const REACH: usize = 12;

/// The most bytes that may differ, with all between them: longer stretches are other words, and costly to compare.
const STRETCH: usize = 40;

/// The candidate that `wanted` is most likely a slip for. For many questions about one list, use [`Names`].
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let others = candidates.into_iter().filter(|candidate| *candidate != wanted);
    others.filter_map(|candidate| Some((slips(wanted, candidate)?, candidate))).min().map(|(_, name)| name)
}

/// Names, ordered from their starts and from their ends. A slip leaves one end of a name intact, so what was meant
/// lies close to it in one of the orders, and only those neighbours are compared.
#[derive(Clone, Debug, Default)]
pub struct Names {
    by_start: Vec<SmolStr>,
    by_end: Vec<SmolStr>,
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut by_start: Vec<SmolStr> = names.into_iter().map(SmolStr::new).collect();
        by_start.sort_unstable_by(|a, b| from_start(a, b));
        by_start.dedup();
        let mut by_end = by_start.clone();
        by_end.sort_unstable_by(|a, b| from_end(a, b));
        Self { by_start, by_end }
    }
}

impl Names {
    /// The names, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.by_start.iter().map(SmolStr::as_str)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.by_start.is_empty()
    }

    /// Whether exactly this name is among them.
    pub fn contains(&self, name: &str) -> bool {
        self.by_start.binary_search_by(|own| from_start(own, name)).is_ok()
    }

    /// Adds or removes a name.
    pub(crate) fn set(&mut self, name: &str, is_member: bool) {
        let set = |names: &mut Vec<SmolStr>, order: fn(&str, &str) -> Ordering| match names
            .binary_search_by(|own| order(own, name))
        {
            Err(place) if is_member => names.insert(place, name.into()),
            Ok(place) if !is_member => drop(names.remove(place)),
            _ => {}
        };
        set(&mut self.by_start, from_start);
        set(&mut self.by_end, from_end);
    }

    /// The name that `wanted` is most likely a slip for.
    pub fn nearest(&self, wanted: &str) -> Option<&str> {
        let around = |names: &[SmolStr], at: usize| at.saturating_sub(REACH)..names.len().min(at + REACH);
        let start = self.by_start.partition_point(|name| folded(name).lt(folded(wanted)));
        let end = self.by_end.partition_point(|name| folded(name).rev().lt(folded(wanted).rev()));
        let neighbours = self.by_start[around(&self.by_start, start)]
            .iter()
            .chain(&self.by_end[around(&self.by_end, end)]);
        nearest(wanted, neighbours.map(SmolStr::as_str))
    }
}

fn from_start(a: &str, b: &str) -> Ordering {
    folded(a).cmp(folded(b)).then_with(|| a.cmp(b))
}

fn from_end(a: &str, b: &str) -> Ordering {
    folded(a).rev().cmp(folded(b).rev()).then_with(|| a.cmp(b))
}

/// Neither case nor the choice of separator tells two names apart.
fn folded(name: &str) -> impl DoubleEndedIterator<Item = u8> + Clone {
    name.bytes().map(|byte| if matches!(byte, b'_' | b'.') { b'-' } else { byte.to_ascii_lowercase() })
}

/// The number of edits between two names, if they are few for the words that they touch. Names such as `web-v1` and
/// `web-v2`, or `db-ro` and `db-rw`, differ on purpose.
fn slips(a: &str, b: &str) -> Option<usize> {
    if a.len().abs_diff(b.len()) > 2 {
        return None;
    }
    let shorter = a.len().min(b.len());
    let start = folded(a).zip(folded(b)).take_while(|(a, b)| a == b).count();
    let end = folded(a).rev().zip(folded(b).rev()).take(shorter - start).take_while(|(a, b)| a == b).count();
    let differing = |name| folded(name).skip(start).take(str::len(name) - start - end);
    let longest = a.len().max(b.len()) - start - end;
    if longest == 0 {
        return Some(0);
    }
    let numbers = |name| differing(name).filter(u8::is_ascii_digit);
    if longest > STRETCH || !numbers(a).eq(numbers(b)) {
        return None;
    }
    let letters = |bytes: &mut dyn Iterator<Item = u8>| bytes.take_while(|byte| *byte != b'-').count();
    let words = longest
        + letters(&mut folded(a).rev().skip(a.len() - start))
        + letters(&mut folded(a).skip(a.len() - end));
    let allowed = match words {
        ..=2 => usize::from(a.len() != b.len() || longest == 2),
        3..=6 => 1,
        _ => 2,
    };
    let text = |name| differing(name).map(char::from).collect::<String>();
    Some(strsim::osa_distance(&text(a), &text(b))).filter(|edits| *edits <= allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_near_and_members_of_a_family_are_not() {
        let is_near = |pair: &str| pair.split_once(' ').is_some_and(|(a, b)| nearest(a, [b]).is_some());
        for pair in [
            "db-cerds db-creds",
            "bd-creds db-creds",
            "DB_CREDS db-creds",
            "dbcreds db-creds",
            "pasward password",
        ] {
            assert!(is_near(pair), "{pair}");
        }
        for pair in
            ["web-v1 web-v2", "db-ro db-rw", "use-pod use-node", "web web", "app-9 app-10", "a b", "é è"]
        {
            assert!(!is_near(pair), "{pair}");
        }
    }

    #[test]
    fn the_index_finds_a_slip_at_either_end_among_thousands() {
        let all: Vec<String> = (0..5000).map(|number| format!("service-{number}-credentials")).collect();
        let names: Names = all.iter().map(String::as_str).collect();
        for wanted in ["srevice-2718-credentials", "service-2718-credential", "service2718-credentials"] {
            assert_eq!(names.nearest(wanted), Some("service-2718-credentials"), "{wanted}");
        }
        assert_eq!(names.nearest("service-5001-credentials"), None);
    }
}
