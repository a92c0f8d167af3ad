# The cluster has room to spare. What the small tasks would take a piece at a time is the lab's max.
config: {queues: [{name: lab, max: {cpu: 8}, queues: [{name: small}, {name: big}]}]}
nodes: [{name: n, resources: {cpu: 64}}]
apps:
  - {name: small, queue: lab.small, requests: [{count: 100000, resources: {cpu: 1}, duration: 30s..90s}]}
  - {name: big, queue: lab.big, submit: 5m, requests: [{resources: {cpu: 4}}]}
until: 20m
expect:
  - {app: big, started: 5m..7m}
  - {app: small, running: 4}
