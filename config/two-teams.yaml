# Two teams share a machine, three to one.
preemption: {share_after: 1s, grace: 1s}
queues:
  - {name: vision, weight: 3}
  - {name: language}
