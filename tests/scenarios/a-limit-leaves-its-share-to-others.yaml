# What ana may not use earns her queue no share, so the other two split it.
config: {queues: [{name: a, limits: [{user: ana, max: {cpu: 10%}}]}, {name: b}, {name: c, weight: 2}]}
nodes: [{name: n, count: 10, resources: {cpu: 10}}]
apps:
  - {name: a, user: ana, queue: a, count: 3, requests: [{count: 10000, duration: 10s..30s}]}
  - {name: b, queue: b, requests: [{count: 10000, duration: 10s..30s}]}
  - {name: c, queue: c, requests: [{count: 10000, duration: 10s..30s}]}
until: 2m
expect:
  - {queue: a, running: 10, fair_share: {cpu: 10}}
  - {queue: b, running: 30}
  - {queue: c, running: 60}
