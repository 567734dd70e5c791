//! Files as the whole world, which knows where it is not whole.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prereq_core::{Catalog, Cause, Code, GroupKind, Id, Lookup, Object, Query, View, is_stored};

use crate::input::Set;

pub(super) struct Offline<'a> {
    set: &'a Set,
    catalog: &'a Catalog,
    dump: Option<Dump<'a>>,
    by_name: HashMap<(&'a GroupKind, &'a str), Vec<&'a Arc<Object>>>,
}

/// Objects that came from a cluster. A kind or namespace of which there is none was probably not asked for.
#[derive(Default)]
struct Dump<'a> {
    kinds: HashSet<&'a GroupKind>,
    namespaces: HashSet<&'a str>,
    /// What a controller or a kubelet has said is not there, as kinds in lower case with names.
    reported_missing: HashSet<(String, &'a str)>,
}

impl<'a> Offline<'a> {
    pub(super) fn new(set: &'a Set, objects: &'a [Arc<Object>], catalog: &'a Catalog) -> Self {
        // A repository may hold a few manifests that were once exported.
        let is_dump = 2 * objects.iter().filter(|object| is_stored(object)).count() > objects.len();
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for object in objects {
            by_name.entry((object.id().kind(), object.id().name())).or_default().push(object);
        }
        Self { set, catalog, dump: is_dump.then(|| Dump::of(objects)), by_name }
    }

    /// Why it means nothing that there is no `kind` in `namespace`.
    fn blind_spot(&self, kind: &GroupKind, namespace: Option<&str>) -> Option<Cause> {
        let covers =
            |gap: &&crate::input::Gap| gap.namespace.as_deref().zip(namespace).is_none_or(|(a, b)| a == b);
        let message = match (self.set.gaps.iter().find(covers), &self.dump) {
            (Some(gap), _) => format!("{} was not read in full", gap.notice.location.file()),
            (_, Some(dump)) if !dump.kinds.contains(kind) => format!("the dump has no {}", kind.kind()),
            (_, Some(dump)) => format!(
                "the dump has nothing in namespace {}",
                namespace.filter(|it| !dump.namespaces.contains(it))?
            ),
            _ => return None,
        };
        Some(Cause::new(Code::NotInView, message))
    }

    fn unless_blind(
        &self,
        found: Vec<Arc<Object>>,
        kind: &GroupKind,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Object>>, Cause> {
        found.is_empty().then(|| self.blind_spot(kind, namespace)).flatten().map_or(Ok(found), Err)
    }
}

impl<'a> Dump<'a> {
    fn of(objects: &'a [Arc<Object>]) -> Self {
        let mut dump = Self::default();
        for object in objects {
            dump.kinds.insert(object.id().kind());
            dump.namespaces.extend(object.id().namespace());
            let text = if *object.id().kind() == GroupKind::EVENT {
                Some(object.json())
            } else {
                object.status_json()
            };
            dump.reported_missing.extend(reported_missing(text.unwrap_or_default()));
        }
        dump
    }
}

/// Reads the API server's own wording, `secret "db" not found` or `issuers.cert-manager.io "ca" not found`, in JSON text.
fn reported_missing(json: &str) -> impl Iterator<Item = (String, &str)> {
    json.match_indices(r#"\" not found"#).filter_map(|(end, _)| {
        let (before, name) = json[..end].rsplit_once(r#" \""#)?;
        let resource = before.rsplit([' ', '"']).next()?.split('.').next()?;
        Some((resource.trim_end_matches('s').to_lowercase(), name))
    })
}

impl View for Offline<'_> {
    fn get(&self, id: &Id) -> Lookup {
        let is_reported = |dump: &Dump<'_>| {
            dump.reported_missing
                .contains(&(id.kind().kind().trim_end_matches('s').to_lowercase(), id.name()))
        };
        match self.set.get(id) {
            Lookup::Absent if !self.dump.as_ref().is_some_and(is_reported) => {
                self.blind_spot(id.kind(), id.namespace()).map_or(Lookup::Absent, Lookup::Unavailable)
            }
            answer => answer,
        }
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        self.unless_blind(self.set.select(query)?, &query.kind, query.namespace.as_deref())
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.set.files.spots(query, test)
    }

    fn named(&self, kind: &GroupKind, name: &str) -> Result<Vec<Arc<Object>>, Cause> {
        let mut found: Vec<_> =
            self.by_name.get(&(kind, name)).into_iter().flatten().copied().cloned().collect();
        found.sort_by(|a, b| a.id().cmp(b.id()));
        self.unless_blind(found, kind, None)
    }

    fn catalog(&self) -> &Catalog {
        self.catalog
    }
}
