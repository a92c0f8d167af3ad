# Every node frees its room in the same instant. A `keep` or a max that lets go must not win them all.
config: {queues: [{name: pool}, {name: capped, max: {cpu: 6}}, {name: late}]}
nodes: [{name: n, count: 12, resources: {cpu: 1}}]
apps:
  - {name: pool, queue: pool, requests: [{keep: 6, resources: {cpu: 1}, duration: 1m}]}
  - {name: capped, queue: capped, requests: [{count: 1000, resources: {cpu: 1}, duration: 1m}]}
  - {name: late, queue: late, submit: 10s, requests: [{count: 1000, resources: {cpu: 1}, duration: 1m}]}
until: 10m
expect:
  - {app: late, started: 1m, running: 4}
  - {app: pool, running: 4}
  - {app: capped, running: 4}
