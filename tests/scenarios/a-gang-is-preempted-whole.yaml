config:
  preemption: {min_after: 10s}
  queues: [{name: batch}, {name: prod, min: {gpu: 8}}]
nodes: [{name: n, count: 3, resources: {gpu: 8}}]
apps:
  - {name: train, queue: batch, requests: [{count: 3, gang: true, resources: {gpu: 8}, duration: 2h}]}
  - {name: fix, queue: prod, submit: 1h, requests: [{resources: {gpu: 8}, duration: 10m}]}
expect:
  - {app: fix, started: 1h25s}
  - {app: train, preempted: 3, finished: 3}
