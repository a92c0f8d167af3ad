# Nobody else wants memory, so the first app may use the CPUs that both apps earn.
config: {queues: [{name: line, policy: fifo}, {name: rival}]}
nodes: [{name: n, resources: {cpu: 100, memory: 1000Gi}}]
apps:
  - {name: first, queue: line, requests: [{count: 200, resources: {cpu: 1, memory: 1Gi}}]}
  - {name: second, queue: line, requests: [{count: 200, resources: {cpu: 1}}]}
  - {name: rival, queue: rival, requests: [{count: 200, resources: {cpu: 1}}]}
expect:
  - {app: first, running: 50}
  - {app: rival, running: 50}
