nodes:
  - {name: plain, count: 2, resources: {cpu: 8}}
  - {name: gpu, resources: {cpu: 8, gpu: 1}}
apps: [{name: web, requests: [{count: 4, resources: {cpu: 1}, spread: true}]}]
expect:
  - {node: plain-1, running: 2}
  - {node: gpu, running: 0}
