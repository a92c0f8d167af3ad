nodes: [{name: n, count: 10, resources: {cpu: 2}}]
apps:
  - {name: first, requests: [{count: 10, resources: {cpu: 2}, duration: 1m}]}
  - {name: urgent, priority: 100, submit: 10s, requests: [{count: 10, resources: {cpu: 2}}]}
  - {name: low, submit: 1m, requests: [{count: 100, resources: {cpu: 1}}]}
expect:
  - {app: urgent, running: 10}
  - {app: low, running: 0}
