# The second app asks for fewer kinds, which must not let it pass the first.
config: {queues: [{name: line, policy: fifo}]}
nodes: [{name: n, resources: {cpu: 10, memory: 100Gi}}]
apps:
  - {name: first, requests: [{count: 20, resources: {cpu: 1, memory: 1Gi}}]}
  - {name: second, requests: [{count: 20, resources: {cpu: 1}}]}
expect:
  - {app: first, running: 10}
  - {app: second, running: 0}
