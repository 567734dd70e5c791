//! How the API server rewords the objects of built-in kinds.

use prereq_core::GroupKind;
use serde_json::Value;

/// Maps whose values are all quantities.
const QUANTITY_MAPS: [&str; 10] = [
    "limits",
    "requests",
    "hard",
    "capacity",
    "overhead",
    "max",
    "min",
    "default",
    "defaultRequest",
    "maxLimitRequestRatio",
];

/// Fields that hold one quantity, under their parent.
const QUANTITY_FIELDS: [(&str, &str); 4] = [
    ("emptyDir", "sizeLimit"),
    ("resourceFieldRef", "divisor"),
    ("target", "value"),
    ("target", "averageValue"),
];

/// Defaults that land inside a value owned as a whole, where managed fields cannot tell them from our own
/// content: the parent, the member, and its JSON.
const DEFAULTS: [(&str, &str, &str); 12] = [
    ("ports", "protocol", r#""TCP""#),
    ("fieldRef", "apiVersion", r#""v1""#),
    ("resourceFieldRef", "divisor", r#""0""#),
    ("rules", "scope", r#""*""#),
    ("roleRef", "apiGroup", r#""rbac.authorization.k8s.io""#),
    ("subjects", "apiGroup", r#""rbac.authorization.k8s.io""#),
    ("serviceAccountToken", "expirationSeconds", "3600"),
    ("volumeClaimTemplates", "apiVersion", r#""v1""#),
    ("volumeClaimTemplates", "kind", r#""PersistentVolumeClaim""#),
    ("volumeClaimTemplates", "status", r#"{"phase":"Pending"}"#),
    ("spec", "volumeMode", r#""Filesystem""#),
    ("metadata", "creationTimestamp", "null"),
];

/// Groups under `k8s.io` that CRDs serve, and that are therefore stored as they are sent.
const CUSTOM_GROUPS: [&str; 3] =
    ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io"];

pub(crate) fn is_built_in(kind: &GroupKind) -> bool {
    let group = kind.group();
    !group.contains('.') || (group.ends_with(".k8s.io") && !CUSTOM_GROUPS.contains(&group))
}

/// Go leaves such values out when it stores an object.
pub(super) fn is_zero(value: &Value) -> bool {
    super::is_empty(value) || *value == false || *value == 0 || *value == ""
}

/// Whether a member that the stored value lacks was dropped by the server. With no managed field to prove that
/// it was ever sent, that is sure only for an empty list and a subject's empty group: `false`, `0` and `{}`
/// are kept where Go has a pointer, and `""` in a map.
pub(super) fn is_dropped(parent: &str, member: &str, value: &Value) -> bool {
    (super::is_empty_list(value) && member != "default") || (parent == "subjects" && *value == "")
}

/// In a map of strings, Go reads null as the empty string.
pub(super) fn keeps_null(parent: &str) -> bool {
    matches!(
        parent,
        "data" | "binaryData" | "labels" | "annotations" | "matchLabels" | "selector" | "nodeSelector"
    )
}

/// Maps that manifests often leave empty for others to fill, and that are nowhere replaced whole.
pub(super) fn is_merged(name: &str) -> bool {
    matches!(name, "spec" | "strategy" | "updateStrategy" | "labels" | "annotations" | "data")
}

pub(super) fn is_default(parent: &str, member: &str, value: &Value) -> bool {
    let is_value = |json: &str| serde_json::from_str::<Value>(json).is_ok_and(|default| default == *value);
    DEFAULTS.iter().any(|default| (default.0, default.1) == (parent, member) && is_value(default.2))
}

pub(super) fn is_same_quantity(parent: &str, name: &str, a: &Value, b: &Value) -> bool {
    let amount = |value: &Value| match value {
        Value::String(text) => nanos(text),
        Value::Number(number) => nanos(&number.to_string()),
        _ => None,
    };
    (QUANTITY_MAPS.contains(&parent) || QUANTITY_FIELDS.contains(&(parent, name)))
        && amount(a).is_some_and(|a| Some(a) == amount(b))
}

/// A quantity in billionths; `None` if it is malformed, finer than that, or huge.
fn nanos(quantity: &str) -> Option<i128> {
    let end = quantity.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(quantity.len());
    let (number, suffix) = quantity.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let step = |units: &[&str]| (1..).zip(units).find(|(_, unit)| **unit == suffix).map(|(step, _)| step);
    let (twos, tens): (u32, i64) = if let Some(step) = step(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * step, 0)
    } else if let Some(step) = step(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * (i64::from(step) - 4))
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())
    };
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(1 << twos)?;
    let tens = tens + 9 - i64::try_from(fraction.len()).ok()?;
    let scale = 10_i128.checked_pow(u32::try_from(tens.abs()).ok()?)?;
    if tens >= 0 { digits.checked_mul(scale) } else { (digits % scale == 0).then(|| digits / scale) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_compared_by_amount() {
        for (a, b) in [("0.5", "500m"), ("1024Mi", "1Gi"), ("1.5Gi", "1536Mi"), ("1e3", "1k"), ("2000m", "2")]
        {
            assert!(nanos(a).is_some() && nanos(a) == nanos(b), "{a} {b}");
        }
        assert_ne!(nanos("1G"), nanos("1Gi"));
        assert!(["", "Gi", "1x", "1e999", "0.1n"].iter().all(|text| nanos(text).is_none()));
    }
}
