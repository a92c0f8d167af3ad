# The room under the max is freed on node a, but the work that waits for it can run only on b.
config: {queues: [{name: q, max: {cpu: 2}}]}
nodes:
  - {name: a, resources: {cpu: 2}, labels: {rack: a}}
  - {name: b, resources: {cpu: 2}, labels: {rack: b}}
apps:
  - {name: blocker, requests: [{resources: {cpu: 1}, selector: {rack: b}, duration: 2m}, {resources: {cpu: 1}, selector: {rack: a}, duration: 3m}]}
  - {name: late, submit: 1m, requests: [{resources: {cpu: 2}, selector: {rack: b}}]}
expect:
  - {app: late, started: 3m}
  - {node: b, usage: {cpu: 2}}
