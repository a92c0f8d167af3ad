config: {queues: [{name: q}]}
nodes:
  - {name: t4, count: 2, resources: {cpu: 8, gpu: 2}, labels: {model: T4}}
  - {name: h100, join: 5m, resources: {cpu: 8, gpu: 4}, labels: {model: H100}}
apps:
  - {name: train, requests: [{count: 6, resources: {gpu: 1}, selector: {model: [A100, H100]}}]}
  - {name: sweep, count: 3, requests: [{count: 2, resources: {gpu: 1}, selector: {model: T4}}]}
  - {name: typo, queue: qq, requests: [{resources: {cpu: 1}}]}
events: [{at: 1m, cancel: sweep-1}]
expect:
  - {app: train, running: 4, started: 5m}
  - {app: sweep-1, state: cancelled, ended: 1m}
  - {app: sweep, running: 4}
  - {app: typo, state: rejected}
