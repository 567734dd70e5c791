//! The fields of the resource's own status and spec.

use serde::Serialize;

use super::Cx;
use crate::{Needs, fields, read::any_unknown};

impl Cx<'_> {
    /// Sets `status.<field>` to the value of `needs`. The field is removed while they are unmet, and stays as
    /// stored while they are unknown.
    pub fn set_status(&self, field: &str, needs: impl Needs<Value: Serialize>) {
        match needs.read().0.map(serde_json::to_value) {
            Ok(Ok(value)) => drop(self.run.borrow_mut().status.insert(field.to_owned(), value)),
            Ok(Err(error)) => self.mistake(format!("status.{field} cannot be serialized: {error}")),
            Err(causes) => self.run.borrow_mut().saw(&causes),
        }
    }

    /// Sets `spec.<field>` of this resource on the same terms, once the outputs are written and pruned. No
    /// other field is touched, and this one is overwritten whoever set it.
    pub fn set_spec(&self, field: &str, needs: impl Needs<Value: Serialize>) {
        let value = match needs.read().0.map(serde_json::to_value) {
            Ok(Ok(value)) => value,
            Ok(Err(error)) => return self.mistake(format!("spec.{field} cannot be serialized: {error}")),
            Err(causes) if any_unknown(&causes) => return,
            Err(_) => serde_json::Value::Null,
        };
        if self.owner().value()["spec"][field] != value {
            self.run.borrow_mut().spec.insert(field.to_owned(), value);
        }
    }

    /// Leaves `status.<field>` as it is stored, whoever wrote it. A field of ours that a run neither sets nor
    /// keeps is removed.
    pub fn keep_status(&self, field: &str) {
        let (owned, stored) = (fields::status_fields(self.owner()), self.owner().status());
        if let Some((stored, owned)) = stored.get(field).zip(owned.get(format!("f:{field}"))) {
            self.run.borrow_mut().status.insert(field.to_owned(), fields::extract(stored, owned));
        }
    }

    /// Whether the stored `spec.<field>` comes from [`set_spec`](Self::set_spec), by the managed fields. It
    /// tells a default that the operator filled in from the same value given by the user.
    pub fn has_set_spec(&self, field: &str) -> bool {
        fields::patched_fields(self.owner())["f:spec"].get(format!("f:{field}")).is_some()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Service;
    use prereq_core::{GroupKind, Id};
    use serde_json::json;

    use crate::{Operator, Plan, Read};

    #[test]
    fn a_default_is_told_from_the_same_value_given_by_the_user() {
        let operator = Operator::new("defaults").reconcile(|cx, service: &Service| {
            if service.spec.as_ref().is_none_or(|spec| spec.type_.is_none()) {
                cx.set_spec("type", Read::met("ClusterIP"));
            }
            cx.set_status("isDefault", Read::met(cx.has_set_spec("type")));
            Ok(())
        });
        let mut plan = Plan::new(operator);
        for (name, spec, is_default) in
            [("bare", json!({}), true), ("given", json!({"type": "ClusterIP"}), false)]
        {
            let service =
                json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
            plan.apply(&service.to_string()).unwrap().settle().unwrap().restart().settle().unwrap();
            let stored = plan.object(&Id::new(GroupKind::of("", "Service"), Some("default"), name)).unwrap();
            assert_eq!(
                (&stored["spec"]["type"], &stored["status"]["isDefault"]),
                (&json!("ClusterIP"), &json!(is_default))
            );
        }
    }
}
