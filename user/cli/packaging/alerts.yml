# Prometheus alert rules for "waitspan watch --metrics". Add this file to rule_files.
groups:
  - name: waitspan
    rules:
      # A reason's series appears with its first incident, which increase() alone would miss.
      - alert: WaitspanIncident
        expr: >
          increase(waitspan_incidents_total[10m]) > 0
          or (waitspan_incidents_total > 0 unless waitspan_incidents_total offset 10m)
        labels:
          severity: info
        annotations:
          summary: "A stall on {{ $labels.instance }}: cause {{ $labels.cause }}, reason {{ $labels.reason }}"
      - alert: WaitspanStallsRecur
        expr: increase(waitspan_incidents_total[1h]) >= 10
        labels:
          severity: warning
        annotations:
          summary: "Stalls keep coming on {{ $labels.instance }}: cause {{ $labels.cause }}, reason {{ $labels.reason }}"
      - alert: WaitspanStallLasts
        expr: waitspan_incident_active == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "A stall goes on at {{ $labels.instance }}: cause {{ $labels.cause }}, reason {{ $labels.reason }}"
      - alert: WaitspanBlind
        expr: waitspan_ready == 0 or waitspan_processes == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "waitspan on {{ $labels.instance }} has no target, or cannot trace; its log says why"
      - alert: WaitspanBudgetSpent
        expr: increase(waitspan_looks_total{outcome="refused"}[15m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Stalls on {{ $labels.instance }} go untraced; raise --slower-than or --budget"
      - alert: WaitspanLosesData
        expr: increase(waitspan_events_lost_total[15m]) > 0 or increase(waitspan_spans_dropped_total[15m]) > 0
        labels:
          severity: info
        annotations:
          summary: "waitspan on {{ $labels.instance }} has lost events, or spans for its backend"
      - alert: WaitspanCostly
        expr: sum without (part) (rate(waitspan_cpu_seconds_total[30m])) > 0.05
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "waitspan on {{ $labels.instance }} takes over 5% of a CPU"
