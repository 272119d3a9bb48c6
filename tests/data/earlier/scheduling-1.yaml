schedules:
  report: { cron: "0 4 * * *", zone: America/New_York }
  sweep: { enabled: false }
