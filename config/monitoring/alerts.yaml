# Prometheus alert rules. They expect the scrape job to be named "fairshare".
groups:
  - name: fairshare
    rules:
      - alert: FairshareDown
        expr: up{job="fairshare"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or the token has ended"

      - alert: FairshareNotScheduling
        expr: max by (job) (fairshare_ready) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No daemon is scheduling; /readyz says why

      - alert: FairshareReloadFailed
        expr: fairshare_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The queue file was refused, and would stop a restart; see `fairshare events --type config`

      - alert: FairshareQueueStarved
        expr: |
          fairshare_queue_usage < fairshare_queue_fair_share / 2
          and on (job, instance, queue) fairshare_queue_leaf == 1
          and on (job, instance, queue) fairshare_queue_pending_allocations > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has long had work waiting and under half of its share of {{ $labels.resource }}"

      - alert: FairshareNodesUnreachable
        expr: fairshare_nodes{state="unreachable"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that do not answer: {{ $value }}; see `fairshare nodes`"

      - alert: FairshareNodesLost
        expr: fairshare_nodes{state="lost"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that are lost: {{ $value }}; bring each back, or run `fairshare node remove`"

      - alert: FairshareManyPreemptions
        expr: |
          increase(fairshare_preemptions_total[30m]) > 20
          and increase(fairshare_preemptions_total[30m]) > increase(fairshare_grants_total[30m]) / 4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of all grants are lost to preemption

      - alert: FairshareSlowCommits
        expr: histogram_quantile(0.99, rate(fairshare_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes to the store are slow, and every grant waits for one

      - alert: FairshareLoopBusy
        expr: rate(fairshare_loop_duration_seconds_sum[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The scheduler's thread is busy nearly all the time

      - alert: FairshareCallsRefused
        expr: rate(fairshare_refusals_total{code=~"resource_exhausted|unauthenticated"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep being refused as {{ $labels.code }}"
