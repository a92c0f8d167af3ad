# b is owed no GPU. Its request for one is first in its leaf, and must not cost it its CPUs.
config: {queues: [{name: other}, {name: team, weight: 0, queues: [{name: a}, {name: b}]}]}
nodes: [{name: n, resources: {cpu: 100, gpu: 200}}]
apps:
  - {name: other, queue: other, requests: [{count: 300, resources: {gpu: 1}}]}
  - {name: a, queue: team.a, requests: [{count: 100, resources: {cpu: 1}}]}
  - {name: b, queue: team.b, requests: [{count: 100, resources: {cpu: 1}}]}
  - {name: b-gpu, queue: team.b, priority: 1, requests: [{resources: {cpu: 1, gpu: 1}}]}
expect:
  - {app: a, running: 50}
  - {app: b, running: 50}
  - {app: other, running: 200}
