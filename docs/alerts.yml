# Prometheus alert rules to start from. The thresholds are suggestions.
groups:
  - name: resilience
    rules:
      # A breaker in an outage goes back and forth between open and half-open. This covers limited too.
      - alert: BreakerNotClosed
        expr: resilience_breaker_state{state="closed"} == 0
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "Breaker {{ $labels.breaker }} is refusing calls"

      # The breakers of `per` values do not show in the state. A key that is half-open at one scrape
      # must not restart the count.
      - alert: BreakerKeysOpen
        expr: max_over_time(resilience_breaker_open_keys[1m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Breaker {{ $labels.breaker }} is refusing calls for {{ $value }} of its keys"

      - alert: BreakerKeysLimited
        expr: max_over_time(resilience_breaker_limited_keys[1m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Breaker {{ $labels.breaker }} is limiting calls for {{ $value }} of its keys"

      # A force is easy to forget, and a breaker that is forced closed shows no other sign.
      - alert: BreakerForced
        expr: resilience_breaker_forced == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Breaker {{ $labels.breaker }} is forced, so outcomes do not move it"

      - alert: RetryBudgetEmpty
        expr: sum by (budget) (rate(resilience_budget_refused_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Budget {{ $labels.budget }} is empty, so failures are not being retried"

      # A `ShedLayer` is a bulkhead. Shedding a short burst is its job, and needs nobody.
      - alert: BulkheadRefusing
        expr: sum by (bulkhead) (rate(resilience_bulkhead_refused_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Bulkhead {{ $labels.bulkhead }} keeps refusing work"

      - alert: RateLimitRefusing
        expr: sum by (rate_limit) (rate(resilience_rate_limit_refused_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Rate limit {{ $labels.rate_limit }} keeps refusing work, so demand is above its quota"

      - alert: IdempotencyStoreUnavailable
        expr: sum by (service) (rate(resilience_idempotency_total{outcome="unavailable"}[2m])) > 0
        for: 3m
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.service }} is refusing writes, since it cannot record their keys"

      # Only a person can find out whether such a write happened. The second line catches a counter
      # that is first scraped above zero, as it is after a crash.
      - alert: IdempotencyOutcomeUnknown
        expr: >
          sum by (service) (increase(resilience_idempotency_total{outcome="unknown"}[15m])) > 0
          or sum by (service) (resilience_idempotency_total{outcome="unknown"}
            unless resilience_idempotency_total offset 15m) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} has writes whose outcome is unknown"

      # Meanwhile it keeps to its share of each quota, and no new force reaches it.
      - alert: FleetDisconnected
        expr: min by (fleet) (resilience_fleet_connected) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "A process of {{ $labels.fleet }} cannot use the fleet's Redis"

      # Each part takes a whole quota. Scrapes during a deploy disagree too, but not for long.
      - alert: FleetSplit
        expr: count by (fleet) (resilience_fleet_size) > 1.5 * min by (fleet) (resilience_fleet_size)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Some processes of {{ $labels.fleet }} do not see the others"

      - alert: FleetRedisSlow
        expr: sum by (fleet) (rate(resilience_fleet_late_total[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Redis answers {{ $labels.fleet }} too slowly to share its quotas"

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
          sum by (function) (rate(resilience_give_ups_total{reason!~"permanent|stopped"}[5m]))
          / sum by (function) (rate(resilience_calls_total[5m])) > 0.01
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "Over 1% of the calls of {{ $labels.function }} give up on a transient failure"

      # When a dependency hangs and callers leave first, calls neither time out nor give up.
      - alert: CallsCancelled
        expr: >
          sum by (function) (rate(resilience_cancelled_total[5m]))
          / sum by (function) (rate(resilience_calls_total[5m])) > 0.1
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "Over 10% of the calls of {{ $labels.function }} are dropped before they end"

      # The second line catches a counter that is first scraped above zero.
      - alert: UnrecognisedErrors
        expr: >
          sum by (function) (increase(resilience_unrecognised_errors_total[15m])) > 0
          or sum by (function) (resilience_unrecognised_errors_total
            unless resilience_unrecognised_errors_total offset 15m) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.function }} gets errors that it cannot classify, and so does not retry"
