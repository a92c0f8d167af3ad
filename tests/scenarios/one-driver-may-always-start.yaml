config: {queues: [{name: roomy, max_driver_share: 0.5}, {name: tight, max_driver_share: 0.1}]}
nodes: [{name: n, resources: {cpu: 16}}]
apps:
  - {name: roomy, queue: roomy, count: 5, requests: [{driver: true, resources: {cpu: 2}}]}
  - {name: tight, queue: tight, count: 5, requests: [{driver: true, resources: {cpu: 2}}]}
  - {name: workers, queue: tight, requests: [{count: 3, resources: {cpu: 2}}]}
expect:
  - {app: roomy, running: 2}
  - {app: tight, running: 1}
  - {app: workers, running: 3}
