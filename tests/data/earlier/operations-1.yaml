pools:
  calls: { core: cpus, max: 256, growth: auto, queue_timeout: 2s, stuck_after: 1m }
