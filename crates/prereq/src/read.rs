//! The result of a read, and the things that a gate accepts.

use prereq_core::{Cause, Code, Verdict};

/// A value, or every cause why there is none.
///
/// A read has no `?` and does not give up its value directly: hand it to [`Cx::require`](crate::Cx::require),
/// [`Cx::optional`](crate::Cx::optional) or [`Cx::report`](crate::Cx::report). That is how "could not look" is
/// kept from being taken for "absent".
#[derive(Clone, Debug, PartialEq)]
#[must_use = "a read does nothing until it is required, opened as optional, or reported"]
pub struct Read<T>(pub(crate) Result<T, Vec<Cause>>);

impl<T> Read<T> {
    /// A need that is met.
    pub fn met(value: T) -> Self {
        Self(Ok(value))
    }

    /// A need that is not met, for this cause.
    pub fn held(cause: Cause) -> Self {
        Self(Err(vec![cause]))
    }

    /// A need that may be met later.
    pub fn unmet(message: impl Into<String>) -> Self {
        Self::held(Cause::new(Code::Unsatisfied, message))
    }

    /// A spec that no waiting can fix.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::held(Cause::new(Code::Invalid, message))
    }

    /// The first candidate that is met, or the causes of all. Later candidates are not consulted after an
    /// unknown one, which might have been the answer.
    pub fn first<N: Needs<Value = T>>(candidates: impl IntoIterator<Item = N>) -> Self {
        let mut all = Vec::new();
        for candidate in candidates {
            match candidate.read().0 {
                Err(causes) if !any_unknown(&causes) => all.extend(causes),
                decided => return Self(decided),
            }
        }
        if all.is_empty() { Self::invalid("there is no candidate to choose from") } else { Self(Err(all)) }
    }

    /// Changes the value.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Read<U> {
        Read(self.0.map(change))
    }

    /// Goes on to a need that depends on the value.
    pub fn and_then<N: Needs>(self, next: impl FnOnce(T) -> N) -> Read<N::Value> {
        Read(self.0.and_then(|value| next(value).read().0))
    }

    /// Holds the read with `cause` unless the value passes `test`.
    pub fn ensure(self, test: impl FnOnce(&T) -> bool, cause: impl FnOnce() -> Cause) -> Self {
        self.and_then(|value| if test(&value) { Self::met(value) } else { Self::held(cause()) })
    }

    /// Rewords an unmet or invalid read. An unknown one is left as it is.
    pub fn explain(self, reword: impl FnOnce(Vec<Cause>) -> Cause) -> Self {
        Self(self.0.map_err(|causes| if any_unknown(&causes) { causes } else { vec![reword(causes)] }))
    }

    /// Makes an unmet need `None`, so that it can be gated along with others. Unknown and invalid reads are
    /// still held.
    pub fn optional(self) -> Read<Option<T>> {
        self.outcome().map(Result::ok)
    }

    /// Like [`optional`](Self::optional), but only if `tolerated` holds for the code of every cause.
    pub fn tolerate(self, tolerated: impl Fn(Code) -> bool) -> Read<Option<T>> {
        self.outcome().and_then(|outcome| match outcome {
            Err(causes) if !causes.iter().all(|cause| tolerated(cause.code)) => Read(Err(causes)),
            other => Read::met(other.ok()),
        })
    }

    /// Gives the causes of an unmet need as a value, for a reconciler that acts on them. Unknown and invalid
    /// reads are still held.
    pub fn outcome(self) -> Read<Result<T, Vec<Cause>>> {
        Read(match self.0 {
            Err(causes) if Verdict::of(&causes) == Verdict::Unmet && !any_unknown(&causes) => Ok(Err(causes)),
            other => other.map(Ok),
        })
    }

    /// The value, or else the one in a [stored](crate::Cx::stored) output. This holds for an unknown too, such
    /// as a [task](crate::Task) that has yet to answer: what is stored stays, and the rest of the output goes
    /// ahead. The causes are dropped, so report them apart.
    pub fn or_stored<N: Needs<Value = T>>(self, stored: impl FnOnce() -> N) -> Self {
        Self(self.0.or_else(|_| stored().read().0))
    }
}

impl<T> Read<Vec<T>> {
    /// Holds the read with `message` if the list is empty.
    pub fn at_least_one(self, message: impl Into<String>) -> Self {
        self.ensure(|items| !items.is_empty(), || Cause::new(Code::NoMatch, message))
    }
}

impl Read<()> {
    /// Met if there are no causes.
    pub fn unless(causes: Vec<Cause>) -> Self {
        Self(if causes.is_empty() { Ok(()) } else { Err(causes) })
    }
}

impl<T> From<Result<T, Cause>> for Read<T> {
    fn from(result: Result<T, Cause>) -> Self {
        Self(result.map_err(|cause| vec![cause]))
    }
}

pub(crate) fn any_unknown(causes: &[Cause]) -> bool {
    causes.iter().any(Cause::is_unknown)
}

pub(crate) fn any_loading(causes: &[Cause]) -> bool {
    causes.iter().any(|cause| cause.code == Code::Loading)
}

/// One need or several: a [`Read`], an object (which must exist), an output (which must be written), a
/// `Result` with a cause, or a tuple, `Vec` or `Option` of needs. Several needs are all judged, so that every unmet one is named at once.
pub trait Needs {
    /// What the needs give when all are met.
    type Value;

    /// Judges the needs as one read.
    fn read(self) -> Read<Self::Value>;
}

impl<T> Needs for Read<T> {
    type Value = T;

    fn read(self) -> Self {
        self
    }
}

impl<T> Needs for Result<T, Cause> {
    type Value = T;

    fn read(self) -> Read<T> {
        self.into()
    }
}

/// `None` needs nothing.
impl<N: Needs> Needs for Option<N> {
    type Value = Option<N::Value>;

    fn read(self) -> Read<Self::Value> {
        self.map_or(Read::met(None), |needs| needs.read().map(Some))
    }
}

impl<N: Needs> Needs for Vec<N> {
    type Value = Vec<N::Value>;

    fn read(self) -> Read<Self::Value> {
        let mut causes = Vec::new();
        let values = self.into_iter().filter_map(|needs| gather(needs, &mut causes)).collect();
        Read::unless(causes).map(|()| values)
    }
}

fn gather<N: Needs>(needs: N, causes: &mut Vec<Cause>) -> Option<N::Value> {
    needs.read().0.map_err(|more| causes.extend(more)).ok()
}

macro_rules! tuple_needs {
    ($(($($need:ident $value:ident),+))+) => {$(
        impl<$($need: Needs),+> Needs for ($($need,)+) {
            type Value = ($($need::Value,)+);

            fn read(self) -> Read<Self::Value> {
                let mut causes = Vec::new();
                let ($($value,)+) = self;
                match ($(gather($value, &mut causes),)+) {
                    ($(Some($value),)+) => Read::met(($($value,)+)),
                    _ => Read(Err(causes)),
                }
            }
        }
    )+};
}

tuple_needs! {
    (A n1, B n2)
    (A n1, B n2, C n3)
    (A n1, B n2, C n3, D n4)
    (A n1, B n2, C n3, D n4, E n5)
    (A n1, B n2, C n3, D n4, E n5, F n6)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unknown() -> Read<u8> {
        Read::held(Cause::new(Code::Forbidden, "unknown"))
    }

    fn messages<T: std::fmt::Debug>(read: Read<T>) -> Vec<String> {
        read.0.unwrap_err().into_iter().map(|cause| cause.message).collect()
    }

    #[test]
    fn several_needs_name_every_cause() {
        let needs = (Read::<u8>::unmet("a"), Some(Read::met(1)), vec![Read::unmet("b"), unknown()]);
        assert_eq!(messages(needs.read()), ["a", "b", "unknown"]);
    }

    #[test]
    fn the_first_of_several_never_skips_an_unknown() {
        assert_eq!(Read::first([Read::unmet("a"), Read::met(1), unknown()]), Read::met(1));
        assert_eq!(messages(Read::first([Read::unmet("a"), unknown(), Read::met(1)])), ["unknown"]);
        assert_eq!(messages(Read::first([Read::<u8>::unmet("a"), Read::unmet("b")])), ["a", "b"]);
    }

    #[test]
    fn an_unknown_is_never_made_optional_or_reworded() {
        assert_eq!(Read::<u8>::unmet("a").optional(), Read::met(None));
        assert_eq!(messages((Read::<u8>::unmet("a"), unknown()).read().optional()), ["a", "unknown"]);
        assert_eq!(messages(unknown().explain(|_| Cause::new(Code::NotFound, "absent"))), ["unknown"]);
    }
}
