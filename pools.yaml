# yaml-language-server: $schema=docs/pools.schema.json
# The pools of the examples. docs/configuration.md describes every key.

defaults:
  keep_alive: 60s

pools:
  io:
    core: cpus * 2
    max: 16
    growth: threads_first
    queue: { kind: array, capacity: 256 }
    rejection: block
    threads: { name: "io-{n}", stack_size: 512KiB }
  cpu:
    preset: fixed
    size: cpus
    queue: { capacity: 256 }
    rejection: block

  # For examples/service.rs. A pool starts no thread until it is used.
  db:
    preset: fixed
    size: 4
    queue: { capacity: 512 }
    rejection: { policy: block, timeout: 2s }
  search:
    preset: fixed
    size: 4
    queue: { capacity: 512 }
    per_tenant: { queued: 128 }
    rejection: abort
    queue_timeout: 100ms
  mail:
    core: 1
    max: 4
    growth: threads_first
    queue: { capacity: 40 }
    rejection: abort
    queue_timeout: 10s
    stuck_after: 30s

profiles:
  prod:
    pools:
      io: { core: 32, max: 128, queue: { capacity: 4096 } }
      mail: { max: 64, growth: auto }
