# Build it from docker/Dockerfile and push it where your nodes can pull it.
image: ""
imagePullSecrets: []

# Names of other schedulers whose pods it takes too, such as volcano. Those schedulers must not run.
alsoAs: []

# The queue file. A change is taken without a restart.
queues: |
  routing:
    - {to: "root.namespaces.{user}", create: true}
  queues:
    - {name: namespaces, child_template: {}}

# It keeps lag, usage and history.
storage:
  size: 10Gi
  className: null

# For each of the two containers.
resources:
  requests: {cpu: 250m, memory: 256Mi}

nodeSelector: {}
tolerations: []
priorityClassName: null
