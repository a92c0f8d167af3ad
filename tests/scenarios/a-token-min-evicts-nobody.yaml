config:
  preemption: {min_after: 10s}
  queues: [{name: a}, {name: p, min: {gpu: 1}}]
nodes: [{name: n, count: 4, resources: {gpu: 8}}]
apps:
  - {name: many, queue: a, requests: [{count: 32, resources: {gpu: 1}}]}
  - {name: huge, queue: p, submit: 1m, requests: [{count: 4, gang: true, resources: {gpu: 8}}]}
until: 1h
expect:
  - {app: many, running: 32, preempted: 0}
