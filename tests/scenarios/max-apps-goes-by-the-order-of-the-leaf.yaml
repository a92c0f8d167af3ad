# An app that can never start takes no place.
config: {queues: [{name: q, max_apps: 1}]}
nodes: [{name: n, resources: {cpu: 8}}]
apps:
  - {name: too-big, requests: [{resources: {cpu: 9}}]}
  - {name: first, requests: [{count: 2, duration: 1m}]}
  - {name: second, submit: 1s, requests: [{duration: 1m}]}
  - {name: urgent, submit: 2s, priority: 1, requests: [{duration: 1m}]}
expect:
  - {app: first, started: 0s, ended: 1m}
  - {app: urgent, started: 1m}
  - {app: second, started: 2m}
