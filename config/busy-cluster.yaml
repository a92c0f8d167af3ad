# Half an hour of a small cluster on which everybody wants more than there is.
config: queues.yaml
nodes:
  - {name: gpu, count: 4, resources: {cpu: 32, memory: 256Gi, gpu: 8}, labels: {model: A100}}
  - {name: cpu, count: 7, resources: {cpu: 32, memory: 128Gi}}
apps:
  - name: web
    queue: prod.serving
    requests: [{keep: 24, resources: {cpu: 2, memory: 4Gi}}]
  - name: nightly
    queue: prod.etl
    requests: [{count: 2000, resources: {cpu: 2, memory: 8Gi}, duration: 1m..4m}]
  - name: segment
    queue: research.vision
    requests: [{count: 500, resources: {cpu: 2, memory: 16Gi, gpu: 1}, duration: 2m..6m}]
  - name: finetune
    queue: research.language
    submit: 5m
    requests:
      - {count: 500, resources: {cpu: 2, memory: 16Gi, gpu: 1}, selector: {model: A100}, duration: 2m..6m}
  - name: notebooks
    requests: [{count: 1000, resources: {cpu: 2, memory: 4Gi}, duration: 1m..5m}]
  - name: too-big
    submit: 10m
    requests: [{count: 1, resources: {cpu: 64}}]
events:
  - {at: 15m, lose_node: cpu-7}
until: 30m
expect:
  - {queue: prod.serving, running: 23..24}
  - {queue: default, usage: {cpu: 32}}
  - {queue: research, usage: {gpu: 28..32}}
  - {app: too-big, state: pending}
