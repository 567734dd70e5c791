groups:
  - name: prereq
    rules:
      - alert: ResourcesHeld
        expr: sum by (kind, code) (prereq_held_resources) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} cannot work ({{ $labels.code }})"
          description: "Run `prereq why -A`, or `kubectl get events -A --field-selector reason=Held`."
      - alert: PrereqCannotWatch
        expr: sum by (kind, health) (prereq_watches{health=~"forbidden|unreachable|undecodable|stale"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "prereq cannot watch {{ $labels.kind }} ({{ $labels.health }}), and says nothing about it"
