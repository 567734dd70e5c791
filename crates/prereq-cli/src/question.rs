//! What `why` and `graph` share: which objects are asked about, and in which world.

mod kinds;
mod offline;
mod selection;

use std::{io::Write, sync::Arc};

use anyhow::bail;
use prereq::Snapshot;
use prereq_core::{
    Cause, Code, Id, Object, Overlay, Query, Selector, View, World, is_stored, manifest::Manifest,
};

use self::offline::Offline;
pub use self::{
    kinds::Kinds,
    selection::{Selection, Wanted},
};
use crate::{
    cluster::{Cluster, ClusterFlags},
    flags::{InputFlags, Repository},
    input::{External, Set, Severity},
    terminal::{
        self, safe,
        styles::{BOLD, ERROR, WARNING},
    },
};

/// Objects in a cluster, in files, or in files laid over a cluster.
#[derive(Clone, Debug, clap::Args)]
pub struct QuestionFlags {
    /// Objects as kubectl names them: `deploy/web`, `deploy web` or `deploy,sts`; by default all
    #[arg(value_name = "TYPE/NAME")]
    objects: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only objects with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    #[command(flatten)]
    input: InputFlags,
    /// Lay the files over the cluster
    #[arg(long)]
    cluster: bool,
    /// Somebody else supplies this: KIND/[NAMESPACE/]NAME, with globs
    #[arg(long, value_name = "OBJECT")]
    external: Vec<External>,
    #[command(flatten)]
    connection: ClusterFlags,
}

/// One world, and the objects that are asked about in it.
pub struct Question<'a> {
    /// The world.
    pub world: World<'a>,
    /// The objects. One that was named need not exist.
    pub subjects: &'a [Id],
    /// The cluster, if there is one, and the namespace that is worked in.
    live: Option<(&'a Snapshot, &'a str)>,
}

impl Question<'_> {
    /// Every object in the world that can need another, and why some could not be listed.
    pub fn everything(&self) -> (Vec<Arc<Object>>, Vec<Cause>) {
        let Some((snapshot, namespace)) = self.live else { return (self.world.known.to_vec(), Vec::new()) };
        let (mut objects, gaps) = snapshot.survey(None, &Selector::default());
        if gaps.iter().any(|gap| gap.code == Code::Forbidden) {
            objects.extend(snapshot.survey(Some(namespace), &Selector::default()).0);
        }
        objects.extend_from_slice(self.world.known);
        (objects, gaps)
    }
}

/// The answer for a cluster, or for one set of files.
pub struct Reply<T> {
    /// The files, if there are any.
    pub set: Option<Set>,
    /// The answer.
    pub answer: T,
    /// Why some subjects could not be listed.
    pub gaps: Vec<Cause>,
}

impl<T> Reply<T> {
    /// The name of its overlay or cluster directory, if it has one.
    pub fn set_name(&self) -> Option<&str> {
        self.set.as_ref()?.name.as_deref()
    }

    /// All that could not be looked at: what the answer came across, and then the kinds that could not be listed.
    pub fn gaps_and<'a>(&'a self, unverified: &'a [Cause]) -> Vec<&'a Cause> {
        unverified
            .iter()
            .chain(self.gaps.iter().filter(|gap| unverified.binary_search(gap).is_err()))
            .collect()
    }

    /// Tells this reply, at `position` among `count`, from the others.
    pub fn write_heading(&self, out: &mut impl Write, position: usize, count: usize) -> std::io::Result<()> {
        if count == 1 {
            return Ok(());
        }
        let (gap, name) =
            (if position == 0 { "" } else { "\n" }, self.set_name().unwrap_or("the common files"));
        writeln!(out, "{gap}{BOLD}In {}:{BOLD:#}\n", safe(name))
    }
}

impl QuestionFlags {
    /// Whether single objects were named.
    pub fn names_objects(&self) -> bool {
        Selection::parse(&self.objects).is_ok_and(|selection| selection.has_names())
    }

    /// Whether nothing narrows the question but the namespace.
    pub fn is_for_all(&self) -> bool {
        self.objects.is_empty() && self.selector.is_none()
    }

    /// Answers once for each set of files that has a subject, or once for the cluster. `answer` may run repeatedly.
    pub fn ask<T>(&self, answer: impl Fn(&Question<'_>) -> T) -> anyhow::Result<Vec<Reply<T>>> {
        let selection = Selection::parse(&self.objects)?;
        if selection.has_names() && self.selector.is_some() {
            bail!("give either names or -l, not both");
        }
        let is_live = self.cluster || self.input.is_empty();
        let connection = is_live.then(|| self.connection.connect()).transpose()?;
        let namespace = connection.as_ref().map_or(self.connection.offline_namespace(), |it| &it.namespace);
        let Repository { config, catalog, input } = self.read(namespace)?;
        let mut cluster = connection.as_ref().map(|it| it.open(catalog.clone())).transpose()?;
        let kinds = Kinds::new(cluster.as_ref().map(Cluster::snapshot), &input.sets, &catalog);
        let wanted = selection.resolve(&kinds)?;
        let is_external = |id: &Id| self.external.iter().chain(&config.external).any(|it| it.matches(id));

        let mut replies = Vec::new();
        if let Some(cluster) = cluster.as_mut().filter(|_| input.sets.is_empty()) {
            let (subjects, answer, gaps) = cluster.settle(|snapshot| {
                let (subjects, gaps) = self.stored_subjects(snapshot, &wanted, namespace);
                let live = Some((snapshot, namespace));
                let answer = answer(&Question { world: World::live(snapshot), subjects: &subjects, live });
                (subjects.len(), answer, gaps)
            });
            match gaps.iter().find(|gap| gap.code != Code::Forbidden).or(gaps.first()) {
                Some(gap) if subjects == 0 => bail!("no objects could be read: {gap}"),
                None if subjects == 0 && self.all_namespaces => bail!("no objects are selected"),
                None if subjects == 0 => bail!("no objects are selected in namespace {namespace}"),
                _ => replies.push(Reply { set: None, answer, gaps }),
            }
        }
        let subjects = self.written_subjects(&input.sets, &wanted, namespace);
        for (set, subjects) in input.sets.into_iter().zip(subjects).filter(|(_, ids)| !ids.is_empty()) {
            let others = set.surroundings().map(Manifest::object);
            let known: Vec<_> = set.files.objects().chain(others).cloned().collect();
            let ask = |view: &dyn View, live: Option<(&Snapshot, &str)>| {
                let world = World { view, known: &known, is_live, is_external: &is_external };
                answer(&Question { world, subjects: &subjects, live })
            };
            let answer = match &mut cluster {
                Some(cluster) => {
                    cluster.settle(|it| ask(&Overlay::keeping_status(&set, it), Some((it, namespace))))
                }
                None => ask(&Offline::new(&set, &known, &catalog), None),
            };
            replies.push(Reply { set: Some(set), answer, gaps: Vec::new() });
        }
        if replies.is_empty() {
            bail!("no objects are selected");
        }
        Ok(replies)
    }

    /// An answer from part of the input would blame what the rest may hold.
    fn read(&self, namespace: &str) -> anyhow::Result<Repository> {
        let repository = self.input.read(namespace)?;
        for notice in repository.input.notices.iter().filter(|notice| notice.severity > Severity::Note) {
            let (style, word) =
                if notice.severity == Severity::Error { (ERROR, "error") } else { (WARNING, "warning") };
            let help = notice.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
            writeln!(terminal::stderr(), "{style}{word}{style:#}: {}", safe(&format!("{notice}{help}")))?;
        }
        if repository.input.has_errors() {
            bail!("some of the input could not be read");
        }
        if !self.input.is_empty() && repository.input.sets.is_empty() {
            bail!("the input holds no Kubernetes objects");
        }
        Ok(repository)
    }

    fn stored_subjects(
        &self,
        snapshot: &Snapshot,
        wanted: &[Wanted],
        namespace: &str,
    ) -> (Vec<Id>, Vec<Cause>) {
        let selector = self.selector.clone().unwrap_or_default();
        let namespace = Some(namespace).filter(|_| !self.all_namespaces);
        let (mut ids, mut gaps) = (Vec::new(), Vec::new());
        let mut add = |listed: Result<Vec<Arc<Object>>, Cause>, ids: &mut Vec<Id>| match listed {
            Ok(objects) => ids.extend(objects.iter().map(|object| object.id().clone())),
            Err(cause) => gaps.push(cause),
        };
        for one in wanted {
            let within = one.namespace(namespace);
            match &one.name {
                Some(name) if self.all_namespaces && one.is_namespaced() => {
                    add(snapshot.named(&one.kind, name), &mut ids);
                }
                Some(name) => ids.push(Id::new(one.kind.clone(), within, name)),
                None => {
                    let query = Query { selector: selector.clone(), ..Query::new(one.kind.clone(), within) };
                    add(snapshot.select(&query), &mut ids);
                }
            }
        }
        if wanted.is_empty() {
            let (objects, unlisted) = snapshot.survey(namespace, &selector);
            add(Ok(objects), &mut ids);
            gaps = unlisted;
        }
        (ids, gaps)
    }

    /// The subjects of each set. Without `-n`, a name is found in whichever namespace the files put it.
    fn written_subjects(&self, sets: &[Set], wanted: &[Wanted], namespace: &str) -> Vec<Vec<Id>> {
        let only = self.connection.namespace.as_deref().filter(|_| !self.all_namespaces);
        let is_near = |id: &Id| only.zip(id.namespace()).is_none_or(|(only, own)| only == own);
        let is_chosen = |object: &&Arc<Object>| {
            // For manifests, `-n` is only the default; it narrows a dump as it would the cluster.
            let is_wanted = if wanted.is_empty() {
                !is_stored(object) || is_near(object.id())
            } else {
                is_near(object.id()) && wanted.iter().any(|one| one.matches(object.id()))
            };
            is_wanted && self.selector.as_ref().is_none_or(|selector| selector.matches(object.labels()))
        };
        let chosen =
            |set: &Set| set.files.objects().filter(is_chosen).map(|object| object.id().clone()).collect();
        let mut subjects: Vec<Vec<Id>> = sets.iter().map(chosen).collect();
        let absent: Vec<_> =
            wanted.iter().filter(|one| !subjects.iter().flatten().any(|id| one.matches(id))).collect();
        for (set, ids) in sets.iter().zip(&mut subjects) {
            let namespace = only.or_else(|| sole_namespace(set)).unwrap_or(namespace);
            let id = |one: &&Wanted| {
                Some(Id::new(one.kind.clone(), one.namespace(Some(namespace)), one.name.as_ref()?))
            };
            ids.extend(absent.iter().filter_map(id));
            ids.sort_by_cached_key(|id| wanted.iter().position(|one| one.matches(id)));
        }
        subjects
    }
}

fn sole_namespace(set: &Set) -> Option<&str> {
    let mut namespaces = set.files.objects().filter_map(|object| object.id().namespace());
    namespaces.next().filter(|first| namespaces.all(|other| other == *first))
}

/// `Secret db` in the namespace `home`, and `Secret shop/db` anywhere else.
pub fn short_name(id: &Id, home: Option<&str>) -> String {
    if id.namespace() == home { format!("{} {}", id.kind().kind(), id.name()) } else { id.to_string() }
}
