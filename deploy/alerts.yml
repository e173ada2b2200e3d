# Prometheus alert rules for afresh. Add this file to rule_files, and tune the thresholds to your schedules.
# Workers that share a broker all report the same queue, so gauges are taken with max and not with sum.
groups:
  - name: afresh
    rules:
      - alert: AfreshDown
        expr: up{job="afresh"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "Tasks are safe, but this process works none of them."

      - alert: AfreshQueueUnreachable
        expr: min by (afresh_job) (afresh_queue_up) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.afresh_job }} cannot reach its queue or ledger"
          description: "Run: afresh doctor"

      - alert: AfreshDeadLetters
        expr: max by (afresh_job) (afresh_tasks{state="dead"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.afresh_job }} has {{ $value }} dead letters"
          description: "Run: afresh list {{ $labels.afresh_job }} --state dead"

      - alert: AfreshAttemptsFailing
        expr: |
          sum by (afresh_job) (increase(afresh_attempts_total{result=~"error|unanswered"}[10m]))
            / (sum by (afresh_job) (increase(afresh_attempts_total[10m])) >= 10) > 0.5
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts of {{ $labels.afresh_job }} fail"
          description: "To save their retries until the other side is back, run: afresh pause {{ $labels.afresh_job }}"

      - alert: AfreshCallbacksFailing
        expr: sum by (afresh_job) (increase(afresh_callbacks_total{result!~"success|interrupted"}[15m])) > 0
        for: 20m
        labels: {severity: page}
        annotations:
          summary: "The callbacks of {{ $labels.afresh_job }} keep failing"
          description: "Verdicts are stored, but the application has not heard them."

      - alert: AfreshOverdue
        expr: max by (afresh_job) (afresh_overdue_seconds) > 300 unless max by (afresh_job) (afresh_paused) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.afresh_job }} is {{ $value | humanizeDuration }} behind"
          description: "Look at its concurrency, rate and breaker."

      # A broker cannot say what is overdue, but the attempts that start can.
      - alert: AfreshLate
        expr: histogram_quantile(0.9, sum by (afresh_job, le) (rate(afresh_attempt_lateness_seconds_bucket[10m]))) > 300
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "A tenth of the attempts of {{ $labels.afresh_job }} start over 5 minutes late"
          description: "Raise its concurrency, or add workers."

      - alert: AfreshBreakerOpen
        expr: max by (afresh_job) (afresh_breaker_open) == 1
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "The breaker of {{ $labels.afresh_job }} is open"
          description: "The other side is down. Tasks wait, and use no steps."

      - alert: AfreshLeftPaused
        expr: max by (afresh_job) (afresh_paused) == 1
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.afresh_job }} has been paused for 2 hours"
          description: "Run: afresh resume {{ $labels.afresh_job }}"
