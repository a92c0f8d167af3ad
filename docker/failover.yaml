# Three etcd members, three daemons and an agent, to try failover on one machine:
#   docker compose -f docker/failover.yaml up --build --detach
#   docker compose -f docker/failover.yaml run --rm client run -- hostname
#   docker compose -f docker/failover.yaml kill daemon-1
# Nothing is encrypted, so no port is published and etcd has a network of its own.
name: fairshare-failover

x-common: &common
  image: fairshare
  # Never take a stranger's image of this name.
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-etcd: &etcd
  <<: *common
  image: fairshare-etcd
  entrypoint: [sh, -ec]
  command:
    - >-
      name=$$(hostname);
      exec etcd --name $$name --data-dir /var/lib/etcd/member --pre-vote --snapshot-count 2000
      --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls http://$$name:2379
      --listen-peer-urls http://0.0.0.0:2380 --initial-advertise-peer-urls http://$$name:2380
      --initial-cluster etcd-1=http://etcd-1:2380,etcd-2=http://etcd-2:2380,etcd-3=http://etcd-3:2380
  networks: [etcd]

x-daemon: &daemon
  <<: *common
  command: >-
    serve --config /etc/fairshare/queues.yaml --data-dir /var/lib/fairshare --listen :7411 --insecure-no-tls
    --etcd http://etcd-1:2379,http://etcd-2:2379,http://etcd-3:2379
  networks: [default, etcd]
  depends_on: [etcd-1, etcd-2, etcd-3]

x-standby: &standby
  <<: *daemon
  # So that daemon-1 leads first, and writes the admin token that the others here use.
  depends_on:
    daemon-1: {condition: service_healthy}

x-caller: &caller
  <<: *common
  environment:
    FAIRSHARE_SERVER: daemon-1:7411,daemon-2:7411,daemon-3:7411
    FAIRSHARE_TOKEN_FILE: /var/lib/fairshare/admin.token
    FAIRSHARE_INSECURE_NO_TLS: "1"
  volumes: ["daemon-1:/var/lib/fairshare:ro", "join:/var/lib/fairshare-join"]

services:
  etcd-1:
    <<: *etcd
    build: {context: .., dockerfile: docker/Dockerfile, target: etcd}
    hostname: etcd-1
    volumes: ["etcd-1:/var/lib/etcd"]
  etcd-2: {<<: *etcd, hostname: etcd-2, volumes: ["etcd-2:/var/lib/etcd"]}
  etcd-3: {<<: *etcd, hostname: etcd-3, volumes: ["etcd-3:/var/lib/etcd"]}

  daemon-1:
    <<: *daemon
    build: {context: .., dockerfile: docker/Dockerfile}
    hostname: daemon-1
    volumes: ["daemon-1:/var/lib/fairshare"]
    healthcheck:
      test: [CMD, test, -s, /var/lib/fairshare/admin.token]
      interval: 2s
      retries: 30
  daemon-2: {<<: *standby, hostname: daemon-2, volumes: ["daemon-2:/var/lib/fairshare"]}
  daemon-3: {<<: *standby, hostname: daemon-3, volumes: ["daemon-3:/var/lib/fairshare"]}

  # Hands the agent a node token, so that its commands never see the admin token.
  join:
    <<: *caller
    entrypoint: [sh, -ec]
    command:
      - >-
        cd /var/lib/fairshare-join;
        [ -s node.token ] || fairshare token create agent --role node --file node.token
    depends_on:
      daemon-1: {condition: service_healthy}

  agent:
    <<: *caller
    command: >-
      agent --data-dir /var/lib/fairshare-agent --resources cpu=2,memory=2Gi
      --token-file /var/lib/fairshare-join/node.token
    hostname: agent
    volumes: ["agent:/var/lib/fairshare-agent", "join:/var/lib/fairshare-join:ro"]
    depends_on:
      join: {condition: service_completed_successfully}

  client: {<<: *caller, profiles: [client]}

networks:
  default:
  etcd: {internal: true}

volumes:
  etcd-1:
  etcd-2:
  etcd-3:
  daemon-1:
  daemon-2:
  daemon-3:
  join:
  agent:
