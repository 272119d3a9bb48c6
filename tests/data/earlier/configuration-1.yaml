defaults:                 # under every pool
  keep_alive: 60s
pools:
  io:
    core: cpus * 2
    max: 64
    growth: threads_first
    queue: { kind: array, capacity: 1024 }      # or the kind alone: `queue: array`
    rejection: { policy: block, timeout: 5s }   # or the policy alone
    threads: { name: "io-{n}", stack_size: 512KiB }
  cpu: { preset: fixed, size: cpus + 1 }
schedules:
  sweep: { every: 5m }    # overrides the attribute
profiles:
  prod:
    pools:
      io: { max: 256 }
