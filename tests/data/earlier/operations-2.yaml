watch: true
shutdown_timeout: 25s          # within the pod's terminationGracePeriodSeconds
admin: { listen: "0.0.0.0:9100" }
pools:
  db: { preset: fixed, size: 16, queue_timeout: 2s }
