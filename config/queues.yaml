# Three tenants. Production is guaranteed its CPUs, and research is due twice what the others are.
queues:
  - name: prod
    min: {cpu: 96}
    queues:
      - {name: serving, weight: 3}
      - {name: etl, policy: fifo}
  - name: research
    weight: 2
    queues:
      - {name: vision}
      - {name: language}
  - name: default
    max: {cpu: 10%, gpu: 0}
