# Prometheus alert rules to start from. The thresholds are suggestions.
groups:
  - name: resilience
    rules:
      # A breaker in an outage goes back and forth between open and half-open.
      - alert: BreakerNotClosed
        expr: resilience_breaker_state{state="closed"} == 0
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "Breaker {{ $labels.breaker }} is refusing calls"

      - alert: RetryBudgetEmpty
        expr: sum by (budget) (rate(resilience_budget_refused_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Budget {{ $labels.budget }} is empty, so failures are not being retried"

      # Retries hide a dependency's decline until they no longer can.
      - alert: RetryShareHigh
        expr: >
          sum by (function) (rate(resilience_attempts_total{kind="retry"}[5m]))
          / sum by (function) (rate(resilience_attempts_total[5m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Over 10% of the attempts of {{ $labels.function }} are retries"

      - alert: CallsGivingUp
        expr: >
          sum by (function) (rate(resilience_give_ups_total{reason!="permanent"}[5m]))
          / sum by (function) (rate(resilience_calls_total[5m])) > 0.01
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "Over 1% of the calls of {{ $labels.function }} give up on a transient failure"
