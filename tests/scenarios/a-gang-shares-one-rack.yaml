# Four nodes are free from the start, but no three of them in one rack.
config: {queues: [{name: q}]}
nodes:
  - {name: a, count: 3, resources: {gpu: 8}, labels: {rack: a}}
  - {name: b, count: 2, resources: {gpu: 8}, labels: {rack: b}}
apps:
  - {name: early, requests: [{resources: {gpu: 8}, selector: {rack: a}, duration: 1h}]}
  - {name: train, submit: 1m, requests: [{count: 3, gang: true, same_label: rack, resources: {gpu: 8}}]}
  - {name: other, submit: 2m, requests: [{count: 9, resources: {gpu: 4}}]}
until: 2h
expect:
  - {app: train, started: 1h}
  - {app: other, running: 4}
  - {node: a, running: 3}
