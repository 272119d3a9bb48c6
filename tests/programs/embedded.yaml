pools:
  io: { core: 3, max: 7 }
