# Each node's copy of the volume counts, and the max has room for one.
config:
  preemption: {share_after: 10s}
  queues: [{name: a}, {name: b, max: {disk: 100Gi}}]
nodes: [{name: n, count: 4, resources: {cpu: 4}, volumes: [{name: data, size: 80Gi, shared: true}]}]
apps:
  - {name: small, queue: a, requests: [{count: 16, resources: {cpu: 1}}]}
  - {name: big, queue: b, submit: 1m, requests: [{count: 2, resources: {cpu: 4}, volumes: [data]}]}
until: 1h
expect:
  - {app: big, running: 1}
  - {app: small, running: 12, preempted: 4}
