# Three teams share 32 GPUs. Their jobs differ in size 32 times over, and nothing is preempted.
config:
  queues:
    - {name: sweeps, weight: 2}
    - {name: training}
    - {name: finetuning}
nodes:
  - {name: gpu, count: 4, resources: {gpu: 8}}
apps:
  - name: sweep
    queue: sweeps
    requests: [{count: 100000, resources: {gpu: 1}, duration: 10m..30m}]
  - name: pretrain
    queue: training
    requests: [{keep: 4, gang: true, resources: {gpu: 8}, duration: 2h}]
  - name: finetune
    queue: finetuning
    submit: 16h
    requests: [{count: 1000, resources: {gpu: 4}, duration: 40m..80m}]
until: 48h
