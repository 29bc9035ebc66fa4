# Run with `promtool test rules tests/alerts.yml`. Each rule has a series that fires, and others
# that must not.
rule_files:
  - ../docs/alerts.yml
evaluation_interval: 15s
tests:
  - name: BreakerNotClosed
    interval: 1m
    input_series:
      - { series: 'resilience_breaker_state{breaker="down",state="closed"}', values: 0x10 }
      - { series: 'resilience_breaker_state{breaker="up",state="closed"}', values: 1x10 }
      - { series: 'resilience_breaker_state{breaker="up",state="open"}', values: 0x10 }
    alert_rule_test:
      - { alertname: BreakerNotClosed, eval_time: 30s }
      - alertname: BreakerNotClosed
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, breaker: down, state: closed }
            exp_annotations:
              summary: Breaker down is refusing calls

  - name: BreakerKeysOpen
    interval: 15s
    input_series:
      - { series: 'resilience_breaker_open_keys{breaker="hosts"}', values: 1 1 0 1 0 1 1 0 1 1 0 1 0 }
      - { series: 'resilience_breaker_open_keys{breaker="blip"}', values: 0x6 1 0x6 }
    alert_rule_test:
      - { alertname: BreakerKeysOpen, eval_time: 1m }
      - alertname: BreakerKeysOpen
        eval_time: 2m30s
        exp_alerts:
          - exp_labels: { severity: warning, breaker: hosts }
            exp_annotations:
              summary: Breaker hosts is refusing calls for 1 of its keys

  - name: BreakerKeysLimited
    interval: 15s
    input_series:
      - { series: 'resilience_breaker_limited_keys{breaker="hosts"}', values: 2x12 }
      - { series: 'resilience_breaker_limited_keys{breaker="blip"}', values: 0x6 1 0x6 }
    alert_rule_test:
      - alertname: BreakerKeysLimited
        eval_time: 2m30s
        exp_alerts:
          - exp_labels: { severity: warning, breaker: hosts }
            exp_annotations:
              summary: Breaker hosts is limiting calls for 2 of its keys

  - name: BreakerForced
    interval: 1m
    input_series:
      - { series: 'resilience_breaker_forced{breaker="forgotten"}', values: 1x20 }
      - { series: 'resilience_breaker_forced{breaker="lifted"}', values: 1x10 0x10 }
    alert_rule_test:
      - { alertname: BreakerForced, eval_time: 10m }
      - alertname: BreakerForced
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, breaker: forgotten }
            exp_annotations:
              summary: Breaker forgotten is forced, so outcomes do not move it

  - name: RetryBudgetEmpty
    interval: 1m
    input_series:
      - { series: 'resilience_budget_refused_total{budget="dry"}', values: 0+5x20 }
      - { series: 'resilience_budget_refused_total{budget="refilled"}', values: 0 9x20 }
    alert_rule_test:
      - { alertname: RetryBudgetEmpty, eval_time: 5m }
      - alertname: RetryBudgetEmpty
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, budget: dry }
            exp_annotations:
              summary: Budget dry is empty, so failures are not being retried

  - name: RetryShareHigh
    interval: 1m
    input_series:
      - { series: 'resilience_attempts_total{function="flaky",kind="first"}', values: 0+80x20 }
      - { series: 'resilience_attempts_total{function="flaky",kind="retry"}', values: 0+20x20 }
      - { series: 'resilience_attempts_total{function="sound",kind="first"}', values: 0+95x20 }
      - { series: 'resilience_attempts_total{function="sound",kind="retry"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: RetryShareHigh, eval_time: 10m }
      - alertname: RetryShareHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, function: flaky }
            exp_annotations:
              summary: Over 10% of the attempts of flaky are retries

  - name: BulkheadRefusing
    interval: 1m
    input_series:
      - { series: 'resilience_bulkhead_refused_total{bulkhead="overloaded"}', values: 0+100x10 }
      - { series: 'resilience_bulkhead_refused_total{bulkhead="burst"}', values: 0 500x9 }
    alert_rule_test:
      - { alertname: BulkheadRefusing, eval_time: 3m }
      - alertname: BulkheadRefusing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, bulkhead: overloaded }
            exp_annotations:
              summary: Bulkhead overloaded keeps refusing work

  - name: RateLimitRefusing
    interval: 1m
    input_series:
      - { series: 'resilience_rate_limit_refused_total{rate_limit="short"}', values: 0+100x10 }
      - { series: 'resilience_rate_limit_refused_total{rate_limit="burst"}', values: 0 500x9 }
    alert_rule_test:
      - { alertname: RateLimitRefusing, eval_time: 3m }
      - alertname: RateLimitRefusing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, rate_limit: short }
            exp_annotations:
              summary: Rate limit short keeps refusing work, so demand is above its quota

  - name: Idempotency
    interval: 1m
    input_series:
      - { series: 'resilience_idempotency_total{service="down",outcome="unavailable"}', values: 0+100x10 }
      - { series: 'resilience_idempotency_total{service="blip",outcome="unavailable"}', values: 0 50x9 }
      - { series: 'resilience_idempotency_total{service="crashed",outcome="unknown"}', values: 0x5 1x5 }
      - { series: 'resilience_idempotency_total{service="fine",outcome="replayed"}', values: 0+100x10 }
    alert_rule_test:
      - { alertname: IdempotencyOutcomeUnknown, eval_time: 3m }
      - alertname: IdempotencyOutcomeUnknown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, service: crashed }
            exp_annotations:
              summary: crashed has writes whose outcome is unknown
      - alertname: IdempotencyStoreUnavailable
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: page, service: down }
            exp_annotations:
              summary: down is refusing writes, since it cannot record their keys

  - name: IdempotencyAfterACrash
    interval: 1m
    input_series:
      - { series: 'resilience_idempotency_total{service="restarted",outcome="unknown"}', values: _x4 1x30 }
    alert_rule_test:
      - alertname: IdempotencyOutcomeUnknown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, service: restarted }
            exp_annotations:
              summary: restarted has writes whose outcome is unknown
      - { alertname: IdempotencyOutcomeUnknown, eval_time: 25m }

  - name: CallsGivingUp
    interval: 1m
    input_series:
      - { series: 'resilience_calls_total{function="failing"}', values: 0+100x10 }
      - { series: 'resilience_give_ups_total{function="failing",reason="retries_exhausted"}', values: 0+2x10 }
      - { series: 'resilience_calls_total{function="strict"}', values: 0+100x10 }
      - { series: 'resilience_give_ups_total{function="strict",reason="permanent"}', values: 0+50x10 }
      - { series: 'resilience_give_ups_total{function="strict",reason="stopped"}', values: 0+50x10 }
    alert_rule_test:
      - { alertname: CallsGivingUp, eval_time: 3m }
      - alertname: CallsGivingUp
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: page, function: failing }
            exp_annotations:
              summary: Over 1% of the calls of failing give up on a transient failure

  - name: CallsCancelled
    interval: 1m
    input_series:
      - { series: 'resilience_calls_total{function="hung"}', values: 0+100x10 }
      - { series: 'resilience_cancelled_total{function="hung"}', values: 0+100x10 }
      - { series: 'resilience_calls_total{function="raced"}', values: 0+100x10 }
      - { series: 'resilience_cancelled_total{function="raced"}', values: 0+5x10 }
    alert_rule_test:
      - { alertname: CallsCancelled, eval_time: 3m }
      - alertname: CallsCancelled
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: page, function: hung }
            exp_annotations:
              summary: Over 10% of the calls of hung are dropped before they end

  - name: UnrecognisedErrors
    interval: 1m
    input_series:
      - { series: 'resilience_unrecognised_errors_total{function="again"}', values: 0x20 1x30 }
      - { series: 'resilience_unrecognised_errors_total{function="first"}', values: _x20 1x30 }
      - { series: 'resilience_unrecognised_errors_total{function="never"}', values: 0x50 }
    alert_rule_test:
      - { alertname: UnrecognisedErrors, eval_time: 10m }
      - { alertname: UnrecognisedErrors, eval_time: 45m }
      - alertname: UnrecognisedErrors
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, function: again }
            exp_annotations:
              summary: again gets errors that it cannot classify, and so does not retry
          - exp_labels: { severity: warning, function: first }
            exp_annotations:
              summary: first gets errors that it cannot classify, and so does not retry

  - name: Fleet
    interval: 1m
    input_series:
      - { series: 'resilience_fleet_connected{fleet="cut", instance="a"}', values: 1x20 }
      - { series: 'resilience_fleet_connected{fleet="cut", instance="b"}', values: 1 0x19 }
      - { series: 'resilience_fleet_connected{fleet="blip", instance="a"}', values: 1x14 0 1x5 }
      - { series: 'resilience_fleet_size{fleet="split", instance="a"}', values: 1x20 }
      - { series: 'resilience_fleet_size{fleet="split", instance="b"}', values: 1x20 }
      - { series: 'resilience_fleet_size{fleet="whole", instance="a"}', values: 2x20 }
      - { series: 'resilience_fleet_size{fleet="whole", instance="b"}', values: 3x20 }
      - { series: 'resilience_fleet_late_total{fleet="slow"}', values: 0+60x20 }
      - { series: 'resilience_fleet_late_total{fleet="quick"}', values: 0+1x20 }
    alert_rule_test:
      - { alertname: FleetDisconnected, eval_time: 2m }
      - { alertname: FleetSplit, eval_time: 4m }
      - { alertname: FleetRedisSlow, eval_time: 9m }
      - alertname: FleetDisconnected
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, fleet: cut }
            exp_annotations:
              summary: A process of cut cannot use the fleet's Redis
      - alertname: FleetSplit
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, fleet: split }
            exp_annotations:
              summary: Some processes of split do not see the others
      - alertname: FleetRedisSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, fleet: slow }
            exp_annotations:
              summary: Redis answers slow too slowly to share its quotas
