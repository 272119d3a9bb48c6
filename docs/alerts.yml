# Prometheus alert rules for pool-runtime. Name this file under `rule_files`.
groups:
  - name: pool-runtime
    rules:
      - alert: PoolTasksStuck
        expr: executor_stuck_tasks > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.name }} has tasks that have run past stuck_after"

      - alert: PoolTurningWorkAway
        expr: sum without (outcome) (rate(executor_outcome_tasks_total{outcome=~"rejected|discarded|expired"}[5m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.name }} rejects, discards or expires tasks"

      - alert: PoolQueueNotMoving
        expr: executor_oldest_queued_seconds > 5 unless executor_paused == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Tasks on pool {{ $labels.name }} wait over 5 s for a thread"

      - alert: PoolFunctionFailing
        expr: |
          sum without (outcome) (rate(executor_function_outcome_tasks_total{outcome=~"failed|panicked"}[5m]))
            / sum without (outcome) (rate(executor_function_outcome_tasks_total{outcome=~"completed|ran_on_caller"}[5m]))
            > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of {{ $labels.function }} fails on pool {{ $labels.name }}"

      - alert: PoolWaitsLong
        expr: histogram_quantile(0.99, rate(executor_idle_seconds_bucket[5m])) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "One task in a hundred on pool {{ $labels.name }} waits over 1 s"

      - alert: PoolSlowsItsCallers
        expr: |
          executor_blocked_submitters > 0
            or sum without (outcome) (rate(executor_outcome_tasks_total{outcome="ran_on_caller"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.name }} is full, so its callers wait or run its tasks"

      - alert: PoolLeftPaused
        expr: executor_paused == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.name }} is still paused"

      - alert: PoolReloadRefused
        expr: executor_last_reload_refused == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The pools' configuration was refused, and a restart may fail on it"

      - alert: ScheduleFailing
        expr: executor_schedule_last_run_failed == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The last run of {{ $labels.schedule }} did not succeed"
