config:
  default_resources: {cpu: 2}
  default_time_limit: 10m
  max_time_limit: 1h
  max_priority: 5
  queues: [{name: default, max_allocation: {cpu: 4}}]
nodes: [{name: n, resources: {cpu: 16}}]
apps:
  - {name: overruns, requests: [{duration: 1d}]}
  - {name: just-in-time, requests: [{duration: 10m}]}
  - {name: long, requests: [{count: 2, time_limit: 1h}]}
  - {name: too-long, requests: [{time_limit: 2h}]}
  - {name: too-wide, requests: [{resources: {cpu: 5}}]}
  - {name: too-urgent, priority: 6, requests: [{count: 1}]}
until: 30m
expect:
  - {app: overruns, state: failed, ended: 10m}
  - {app: just-in-time, state: finished}
  - {app: long, usage: {cpu: 4}}
  - {app: too-long, state: rejected}
  - {app: too-wide, state: rejected}
  - {app: too-urgent, state: rejected}
