pools:   # Optional: cpu, io and timers are built in. Declaring one replaces it whole.
  io: { core: cpus * 2, max: 64, queue: { capacity: 1024 }, rejection: block }
profiles:
  prod: { pools: { io: { max: 256 } } }   # POOLS_PROFILE=prod, or POOLS_IO__MAX=256
