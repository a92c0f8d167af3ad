config: {queues: [{name: q}]}
nodes:
  - {name: a, count: 2, resources: {cpu: 8}, labels: {rack: a}}
  - {name: b, resources: {cpu: 8}, labels: {rack: b}}
apps:
  - {name: packed, requests: [{count: 3, resources: {cpu: 1}}]}
  - {name: spread, submit: 1m, requests: [{count: 3, resources: {cpu: 1}, spread: true}]}
  - {name: near, submit: 2m, requests: [{count: 1, resources: {cpu: 6}, prefer: {rack: b}}]}
  - {name: late, submit: 3m, requests: [{resources: {cpu: 4}, prefer: {rack: b}, prefer_for: 5m}]}
expect:
  - {app: near, started: 2m}
  - {app: late, started: 8m}
  - {node: a-1, running: 5}
  - {node: a-2, running: 1}
  - {node: b, running: 2}
