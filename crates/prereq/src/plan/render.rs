//! A plan as text: valid YAML, with the verdicts as comments after the outputs.

use std::{collections::BTreeSet, fmt};

use prereq_core::{Cause, GroupKind, Id, Verdict, is_manifest_copy};
use serde_json::Value;

use super::Plan;
use crate::{engine::Op, fields, line::Line};

/// Metadata that a plan makes up.
const MADE_UP: [&str; 5] = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let touched = |ops: &[Op]| -> BTreeSet<&Id> {
            self.log.iter().filter(|(op, _)| ops.contains(op)).map(|(_, id)| id).collect()
        };
        let created = touched(&[Op::Create]);
        let outputs: Vec<_> = touched(&[Op::Create, Op::Update])
            .into_iter()
            .filter_map(|id| Some((id, self.object(id)?)))
            .collect();
        for (id, output) in &outputs {
            writeln!(f, "---\n# {} {}", if created.contains(id) { "create" } else { "update" }, Line(id))?;
            // A block scalar that begins with a tab would come out in a form that kubectl refuses.
            let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
            f.write_str(
                &serde_saphyr::to_string_with_options(&shown(id, output), options).map_err(|_| fmt::Error)?,
            )?;
        }
        if !outputs.is_empty() {
            writeln!(f)?;
        }
        let mut deleted = touched(&[Op::Delete]);
        deleted.retain(|id| !created.contains(id));
        for id in &deleted {
            writeln!(f, "# delete   {}", Line(id))?;
        }
        for id in touched(&[Op::Spec]) {
            writeln!(f, "# set spec {}", Line(id))?;
        }

        let mut reports: Vec<_> = self.engine.reports().collect();
        reports.sort_by_key(|(id, report)| (report.ready.verdict, *id));
        for (id, report) in &reports {
            let state = match report.ready.verdict {
                Verdict::Met => "ready",
                Verdict::Unknown => "unknown",
                Verdict::Unmet => "held",
                Verdict::Invalid => "invalid",
            };
            writeln!(f, "# {state:<8} {}", Line(id))?;
            let mut causes: Vec<&Cause> = report.ready.causes.iter().collect();
            for cause in report.conditions.iter().flat_map(|condition| &condition.causes) {
                if !causes.contains(&cause) {
                    causes.push(cause);
                }
            }
            causes.into_iter().try_for_each(|cause| writeln!(f, "#            {}", Line(cause)))?;
        }
        let ready = reports.iter().filter(|(_, report)| report.ready.verdict == Verdict::Met).count();
        writeln!(
            f,
            "#\n# {ready} of {} ready; {} to write, {} to delete",
            reports.len(),
            outputs.len(),
            deleted.len()
        )
    }
}

fn shown(id: &Id, output: &Value) -> Value {
    let mut output = output.clone();
    fields::remove(&mut output, "status");
    for field in MADE_UP {
        fields::remove(&mut output["metadata"], field);
    }
    if *id.kind() == GroupKind::SECRET {
        let values = output
            .get_mut("data")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|data| data.values_mut());
        values.for_each(|value| *value = "<hidden>".into());
        // Those of other tools may repeat the values.
        if let Some(Value::Object(annotations)) = output["metadata"].get_mut("annotations") {
            annotations.retain(|name, _| !is_manifest_copy(name));
        }
    }
    output
}
