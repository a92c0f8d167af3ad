# Blocked work is no demand, and the sweep's second round would run into the booking.
nodes: [{name: n, resources: {cpu: 4}}]
apps:
  - {name: report, after_any: [sweep], requests: [{resources: {cpu: 1}, duration: 1m, time_limit: 5m}]}
  - {name: prepare, hold: true, requests: [{resources: {cpu: 1}, duration: 10m, time_limit: 10m}]}
  - {name: sweep, after: [prepare], requests: [{count: 8, resources: {cpu: 1}, duration: 30m, time_limit: 40m}]}
  - {name: mend, after_failure: [sweep], requests: [{resources: {cpu: 1}, duration: 1m}]}
  - {name: nightly, begin: 5h, requests: [{resources: {cpu: 1}, duration: 1m}]}
events:
  - {at: 0s, book: {name: upgrade, from: 1h, until: 2h}}
  - {at: 5m, release: prepare}
expect:
  - {app: sweep, started: 15m, ended: 2h30m}
  - {app: report, started: 2h30m}
  - {app: mend, state: cancelled}
  - {app: nightly, started: 5h}
