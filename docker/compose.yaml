# A daemon and two agents, over TLS:
#   docker compose -f docker/compose.yaml up --build --detach
#   docker compose -f docker/compose.yaml exec daemon fairshare run -- hostname
name: fairshare

x-common: &common
  image: fairshare
  # Never take a stranger's image of this name.
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-agent: &agent
  <<: *common
  # Each agent would otherwise offer the whole host.
  command: >-
    agent --data-dir /var/lib/fairshare-agent --resources cpu=2,memory=2Gi
    --server daemon:7411 --token-file /var/lib/fairshare-join/node.token --ca-file /var/lib/fairshare-join/ca.crt
  depends_on:
    join: {condition: service_completed_successfully}
  restart: unless-stopped

services:
  daemon:
    <<: *common
    build: {context: .., dockerfile: docker/Dockerfile}
    entrypoint: [sh, -ec]
    command:
      - |
        [ -e /var/lib/fairshare/tls/server.crt ] || fairshare tls init --data-dir /var/lib/fairshare --hosts daemon
        exec fairshare serve --config /etc/fairshare/queues.yaml --data-dir /var/lib/fairshare --listen :7411 --http :7412
    hostname: daemon
    ports: ["127.0.0.1:7411:7411", "127.0.0.1:7412:7412"]
    volumes: ["daemon:/var/lib/fairshare"]
    healthcheck:
      test: [CMD, fairshare, queues]
      interval: 5s
    restart: unless-stopped

  # Hands the agents a node token and the authority, so that they never see the daemon's volume and its admin token.
  join:
    <<: *common
    entrypoint: [sh, -ec]
    command:
      - |
        cd /var/lib/fairshare-join
        cp /var/lib/fairshare/tls/ca.crt .
        [ -s node.token ] || fairshare token create agents --role node --nodes 'agent-*' --file node.token \
          --server daemon:7411 --token-file /var/lib/fairshare/admin.token --ca-file ca.crt
    volumes: ["daemon:/var/lib/fairshare:ro", "join:/var/lib/fairshare-join"]
    depends_on:
      daemon: {condition: service_healthy}

  agent-1:
    <<: *agent
    hostname: agent-1
    volumes: ["agent-1:/var/lib/fairshare-agent", "join:/var/lib/fairshare-join:ro"]

  agent-2:
    <<: *agent
    hostname: agent-2
    volumes: ["agent-2:/var/lib/fairshare-agent", "join:/var/lib/fairshare-join:ro"]

volumes:
  daemon:
  join:
  agent-1:
  agent-2:
