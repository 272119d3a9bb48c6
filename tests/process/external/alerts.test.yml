# For `promtool test rules`. Each alert must fire for the series `bad`, and for no other.
rule_files: [../../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'executor_stuck_tasks{name="bad"}', values: 1x20 }
      - { series: 'executor_stuck_tasks{name="brief"}', values: 0 0 1 0x17 }
    alert_rule_test:
      - alertname: PoolTasksStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations: { summary: "Pool bad has tasks that have run past stuck_after" }

  - interval: 1m
    input_series:
      - { series: 'executor_outcome_tasks_total{name="bad", outcome="expired"}', values: 0+1x20 }
      - { series: 'executor_outcome_tasks_total{name="earlier", outcome="rejected"}', values: 9x20 }
      - { series: 'executor_outcome_tasks_total{name="busy", outcome="completed"}', values: 0+99x20 }
    alert_rule_test:
      - alertname: PoolTurningWorkAway
        eval_time: 5m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations: { summary: "Pool bad rejects, discards or expires tasks" }

  - interval: 1m
    input_series:
      - { series: 'executor_oldest_queued_seconds{name="bad"}', values: 6x20 }
      - { series: 'executor_paused{name="bad"}', values: 0x20 }
      - { series: 'executor_oldest_queued_seconds{name="paused"}', values: 60x20 }
      - { series: 'executor_paused{name="paused"}', values: 1x20 }
      - { series: 'executor_oldest_queued_seconds{name="busy"}', values: 4x20 }
    alert_rule_test:
      - alertname: PoolQueueNotMoving
        eval_time: 5m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations: { summary: "Tasks on pool bad wait over 5 s for a thread" }

  - interval: 1m
    input_series:
      - { series: 'executor_function_outcome_tasks_total{name="io", function="bad", outcome="completed"}', values: 0+100x20 }
      - { series: 'executor_function_outcome_tasks_total{name="io", function="bad", outcome="failed"}', values: 0+3x20 }
      - { series: 'executor_function_outcome_tasks_total{name="io", function="bad", outcome="panicked"}', values: 0+3x20 }
      - { series: 'executor_function_outcome_tasks_total{name="io", function="rare", outcome="completed"}', values: 0+100x20 }
      - { series: 'executor_function_outcome_tasks_total{name="io", function="rare", outcome="failed"}', values: 0+4x20 }
    alert_rule_test:
      - alertname: PoolFunctionFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: io, function: bad, severity: warning }
            exp_annotations: { summary: "Over 5% of bad fails on pool io" }

  - interval: 1m
    input_series:
      - { series: 'executor_idle_seconds_bucket{name="bad", le="1.0"}', values: 0+980x20 }
      - { series: 'executor_idle_seconds_bucket{name="bad", le="3.0"}', values: 0+1000x20 }
      - { series: 'executor_idle_seconds_bucket{name="bad", le="+Inf"}', values: 0+1000x20 }
      - { series: 'executor_idle_seconds_bucket{name="busy", le="1.0"}', values: 0+995x20 }
      - { series: 'executor_idle_seconds_bucket{name="busy", le="3.0"}', values: 0+1000x20 }
      - { series: 'executor_idle_seconds_bucket{name="busy", le="+Inf"}', values: 0+1000x20 }
    alert_rule_test:
      - alertname: PoolWaitsLong
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations: { summary: "One task in a hundred on pool bad waits over 1 s" }

  - interval: 1m
    input_series:
      - { series: 'executor_blocked_submitters{name="bad"}', values: 2x8 0x11 }
      - { series: 'executor_outcome_tasks_total{name="bad", outcome="ran_on_caller"}', values: 0x6 1+1x13 }
      - { series: 'executor_blocked_submitters{name="brief"}', values: 0x10 2x9 }
    alert_rule_test:
      - alertname: PoolSlowsItsCallers
        eval_time: 15m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations: { summary: "Pool bad is full, so its callers wait or run its tasks" }

  - interval: 1m
    input_series:
      - { series: 'executor_paused{name="bad"}', values: 1x20 }
      - { series: 'executor_paused{name="brief"}', values: 0x10 1x9 }
    alert_rule_test:
      - alertname: PoolLeftPaused
        eval_time: 16m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations: { summary: "Pool bad is still paused" }

  - interval: 1m
    input_series:
      - { series: 'executor_last_reload_refused{instance="bad"}', values: 1x20 }
      - { series: 'executor_last_reload_refused{instance="mended"}', values: 1x3 0x16 }
    alert_rule_test:
      - alertname: PoolReloadRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations: { summary: "The pools' configuration was refused, and a restart may fail on it" }

  - interval: 1m
    input_series:
      - { series: 'executor_schedule_last_run_failed{schedule="bad"}', values: 1x20 }
      - { series: 'executor_schedule_last_run_failed{schedule="once"}', values: 0 1 0x18 }
    alert_rule_test:
      - alertname: ScheduleFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: { schedule: bad, severity: warning }
            exp_annotations: { summary: "The last run of bad did not succeed" }
