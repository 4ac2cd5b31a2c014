# For "promtool test rules": each of the shipped alerts fires when it should, and not before.
rule_files: [../../user/cli/packaging/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'waitspan_incidents_total{instance="a",cause="disk",reason="none"}', values: 0x120}
      - {series: 'waitspan_incidents_total{instance="a",cause="disk",reason="device"}', values: _x20 1x100}
      - {series: 'waitspan_incidents_total{instance="b",cause="cpu",reason="none"}', values: 0x60 1+1x60}
      - {series: 'waitspan_incident_active{instance="a",cause="peer",reason="none"}', values: 0 1 0 1 1 1 0}
      - {series: 'waitspan_ready{instance="a"}', values: 1 0 1 0x10}
      - {series: 'waitspan_processes{instance="b"}', values: 1x20 0x10}
      - {series: 'waitspan_looks_total{instance="a",outcome="refused"}', values: 0+1x60}
      - {series: 'waitspan_looks_total{instance="b",outcome="refused"}', values: 0 1x60}
      - {series: 'waitspan_spans_dropped_total{instance="a"}', values: 0x10 5x40}
      - {series: 'waitspan_cpu_seconds_total{instance="a",part="watcher"}', values: 0+2x120}
      - {series: 'waitspan_cpu_seconds_total{instance="a",part="looks"}', values: 0+2x120}
      - {series: 'waitspan_cpu_seconds_total{instance="b",part="watcher"}', values: 0+2x120}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WaitspanStallLasts",instance="a"}', value: 1}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="WaitspanBlind",instance="a"}', value: 1}
          - {labels: '{alertname="WaitspanLosesData",instance="a"}', value: 1}
      - expr: *firing
        eval_time: 28m
        exp_samples:
          - {labels: '{alertname="WaitspanIncident",instance="a"}', value: 1}
          - {labels: '{alertname="WaitspanBlind",instance="b"}', value: 1}
      - expr: *firing
        eval_time: 59m
        exp_samples:
          - {labels: '{alertname="WaitspanBudgetSpent",instance="a"}', value: 1}
          - {labels: '{alertname="WaitspanCostly",instance="a"}', value: 1}
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="WaitspanIncident",instance="b"}', value: 1}
          - {labels: '{alertname="WaitspanStallsRecur",instance="b"}', value: 1}
          - {labels: '{alertname="WaitspanCostly",instance="a"}', value: 1}
