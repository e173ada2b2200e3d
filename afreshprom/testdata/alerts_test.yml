rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'afresh_tasks{afresh_job="down", state="dead", instance="a"}', values: 7x30}
      - {series: 'afresh_tasks{afresh_job="down", state="dead", instance="b"}', values: 7x30}
      - {series: 'afresh_attempts_total{afresh_job="down", result="error"}', values: 0+9x30}
      - {series: 'afresh_attempts_total{afresh_job="down", result="success"}', values: 0+1x30}
      - {series: 'afresh_overdue_seconds{afresh_job="down"}', values: 600x30}
      - {series: 'afresh_paused{afresh_job="down"}', values: 0x30}
      # Pending answers are no failures, and a paused job is not behind.
      - {series: 'afresh_tasks{afresh_job="fine", state="dead"}', values: 0x30}
      - {series: 'afresh_attempts_total{afresh_job="fine", result="pending"}', values: 0+9x30}
      - {series: 'afresh_attempts_total{afresh_job="fine", result="error"}', values: 0+1x30}
      - {series: 'afresh_overdue_seconds{afresh_job="fine"}', values: 600x30}
      - {series: 'afresh_paused{afresh_job="fine"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, afresh_job) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="AfreshDeadLetters", afresh_job="down"}', value: 1}
          - {labels: '{alertname="AfreshAttemptsFailing", afresh_job="down"}', value: 1}
          - {labels: '{alertname="AfreshOverdue", afresh_job="down"}', value: 1}
