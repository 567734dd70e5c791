//! Every revision that the inputs have had since the cluster was last at rest.
//!
//! Caches lag each other, so an operator may rightly act on any mix of these revisions. What holds for all
//! of them holds for whatever it has seen.

use std::collections::BTreeMap;

use serde_json::Value;

/// The number of a change. The cluster was at rest at 0.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Moment(usize);

#[derive(Default)]
pub struct Past {
    /// The revisions of each key, oldest first. `None` is an absence.
    revisions: BTreeMap<String, Vec<(Moment, Option<Value>)>>,
    now: Moment,
}

impl Past {
    pub fn starting_at<'a>(inputs: impl Iterator<Item = (&'a String, &'a Value)>) -> Self {
        let revisions = inputs.map(|(key, input)| (key.clone(), vec![(Moment(0), Some(input.clone()))]));
        Self { revisions: revisions.collect(), now: Moment(0) }
    }

    pub fn add(&mut self, key: &str, revision: Option<Value>) {
        self.now.0 += 1;
        let revisions = self.revisions.entry(key.to_owned()).or_insert_with(|| vec![(Moment(0), None)]);
        revisions.push((self.now, revision));
    }

    fn of(&self, key: &str) -> &[(Moment, Option<Value>)] {
        self.revisions.get(key).map_or(&[(Moment(0), None)], Vec::as_slice)
    }

    pub fn latest(&self, key: &str) -> Option<&Value> {
        self.of(key).last()?.1.as_ref()
    }

    /// It has been there throughout, and every revision passes `test`.
    pub fn always(&self, key: &str, test: impl Fn(&Value) -> bool) -> bool {
        self.always_since(Moment(0), key, test)
    }

    /// The same, for a test that needs to know when the revision was made.
    pub fn always_with_moment(&self, key: &str, test: impl Fn(&Value, Moment) -> bool) -> bool {
        self.of(key).iter().all(|(made, revision)| revision.as_ref().is_some_and(|it| test(it, *made)))
    }

    /// The same, for the target of a reference that was made at `since`. What it lacked at rest and had by then
    /// is no excuse, since a live read would have found it. A later loss is one, however late it is seen.
    pub fn always_since(&self, since: Moment, key: &str, test: impl Fn(&Value) -> bool) -> bool {
        let revisions = self.of(key);
        let is_outdated = revisions.get(1).is_some_and(|(made, _)| *made < since);
        revisions[usize::from(is_outdated)..].iter().all(|(_, it)| it.as_ref().is_some_and(&test))
    }

    pub fn exists(&self, key: &str) -> bool {
        self.always(key, |_| true)
    }

    /// It has not been there at any time. For an output's key: nobody else has taken its name.
    pub fn never(&self, key: &str) -> bool {
        self.of(key).iter().all(|(_, revision)| revision.is_none())
    }
}

#[test]
fn an_absence_excuses_unless_it_had_ended_before_the_reference_and_was_never_a_deletion() {
    let is_protected = |changes: &[(&str, bool)]| {
        let mut past = Past::default();
        for (key, exists) in changes {
            past.add(key, exists.then_some(Value::Null));
        }
        past.always_since(past.of("user")[1].0, "target", |_| true)
    };
    assert!(is_protected(&[("target", true), ("user", true)]));
    assert!(!is_protected(&[("user", true), ("target", true)]));
    assert!(!is_protected(&[("target", true), ("target", false), ("target", true), ("user", true)]));
}
