# For `promtool test rules`. Each alert has a case that fires and a near one that must not.
rule_files: [../../config/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fairshare", instance="a"}', values: 1 0x5}
      - {series: 'up{job="other", instance="b"}', values: 0x6}
      - {series: 'fairshare_ready{job="fairshare", instance="a"}', values: 1x4 0x5}
      - {series: 'fairshare_ready{job="fairshare", instance="standby"}', values: 0x10}
      - {series: fairshare_config_last_reload_successful, values: 0 0 1 0x10}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples:
          - {labels: 'ALERTS{alertname="FairshareDown", alertstate="firing", severity="critical", job="fairshare", instance="a"}', value: 1}
    alert_rule_test:
      - alertname: FairshareNotScheduling
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: fairshare}
            exp_annotations: {summary: No daemon is scheduling; /readyz says why}
      - alertname: FairshareReloadFailed
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The queue file was refused, and would stop a restart; see `fairshare events --type config`

  - interval: 1m
    input_series:
      - {series: 'fairshare_queue_leaf{queue="root.starved"}', values: 1x60}
      - {series: 'fairshare_queue_pending_allocations{queue="root.starved"}', values: 3x60}
      - {series: 'fairshare_queue_usage{queue="root.starved", resource="gpu"}', values: 1x60}
      - {series: 'fairshare_queue_fair_share{queue="root.starved", resource="gpu"}', values: 8x60}
      - {series: 'fairshare_queue_leaf{queue="root.nearly"}', values: 1x60}
      - {series: 'fairshare_queue_pending_allocations{queue="root.nearly"}', values: 3x60}
      - {series: 'fairshare_queue_usage{queue="root.nearly", resource="gpu"}', values: 7x60}
      - {series: 'fairshare_queue_fair_share{queue="root.nearly", resource="gpu"}', values: 8x60}
      - {series: 'fairshare_queue_leaf{queue="root.at_times"}', values: 1x60}
      - {series: 'fairshare_queue_pending_allocations{queue="root.at_times"}', values: 3x60}
      - {series: 'fairshare_queue_usage{queue="root.at_times", resource="gpu"}', values: 1x20 8 1x39}
      - {series: 'fairshare_queue_fair_share{queue="root.at_times", resource="gpu"}', values: 8x60}
      - {series: 'fairshare_queue_leaf{queue="root.content"}', values: 1x60}
      - {series: 'fairshare_queue_pending_allocations{queue="root.content"}', values: 0x60}
      - {series: 'fairshare_queue_usage{queue="root.content", resource="gpu"}', values: 1x60}
      - {series: 'fairshare_queue_fair_share{queue="root.content", resource="gpu"}', values: 8x60}
      - {series: 'fairshare_queue_leaf{queue="root.parent"}', values: 0x60}
      - {series: 'fairshare_queue_pending_allocations{queue="root.parent"}', values: 3x60}
      - {series: 'fairshare_queue_usage{queue="root.parent", resource="gpu"}', values: 1x60}
      - {series: 'fairshare_queue_fair_share{queue="root.parent", resource="gpu"}', values: 8x60}
      - {series: 'fairshare_queue_usage{queue="root.starved", resource="cpu"}', values: 10x60}
      - {series: 'fairshare_queue_fair_share{queue="root.starved", resource="cpu"}', values: 10x60}
    alert_rule_test:
      - {alertname: FairshareQueueStarved, eval_time: 30m}
      - alertname: FairshareQueueStarved
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, queue: root.starved, resource: gpu}
            exp_annotations: {summary: "root.starved has long had work waiting and under half of its share of gpu"}

  - interval: 1m
    input_series:
      - {series: 'fairshare_nodes{state="ready"}', values: 100 99 100x2 99x10}
      - {series: 'fairshare_nodes{state="unreachable"}', values: 0 1 0x2 1x4 0x5}
      - {series: 'fairshare_nodes{state="lost"}', values: 0x9 1x5}
    alert_rule_test:
      - {alertname: FairshareNodesUnreachable, eval_time: 3m}
      - alertname: FairshareNodesUnreachable
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, state: unreachable}
            exp_annotations: {summary: "Nodes that do not answer: 1; see `fairshare nodes`"}
      - {alertname: FairshareNodesLost, eval_time: 8m}
      - alertname: FairshareNodesLost
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, state: lost}
            exp_annotations: {summary: "Nodes that are lost: 1; bring each back, or run `fairshare node remove`"}

  - interval: 1m
    input_series:
      - {series: 'fairshare_preemptions_total{instance="ill"}', values: 0+10x40}
      - {series: 'fairshare_grants_total{instance="ill"}', values: 0+20x40}
      - {series: 'fairshare_preemptions_total{instance="well"}', values: 0+10x40}
      - {series: 'fairshare_grants_total{instance="well"}', values: 0+100x40}
      - {series: 'fairshare_commit_duration_seconds_bucket{instance="ill", le="0.25"}', values: 0+90x40}
      - {series: 'fairshare_commit_duration_seconds_bucket{instance="ill", le="1"}', values: 0+100x40}
      - {series: 'fairshare_commit_duration_seconds_bucket{instance="ill", le="+Inf"}', values: 0+100x40}
      - {series: 'fairshare_commit_duration_seconds_bucket{instance="well", le="0.25"}', values: 0+999x40}
      - {series: 'fairshare_commit_duration_seconds_bucket{instance="well", le="1"}', values: 0+1000x40}
      - {series: 'fairshare_commit_duration_seconds_bucket{instance="well", le="+Inf"}', values: 0+1000x40}
      - {series: 'fairshare_loop_duration_seconds_sum{instance="ill"}', values: 0+58x40}
      - {series: 'fairshare_loop_duration_seconds_sum{instance="well"}', values: 0+45x40}
      - {series: 'fairshare_refusals_total{instance="ill", code="unauthenticated"}', values: 0+120x40}
      - {series: 'fairshare_refusals_total{instance="well", code="unauthenticated"}', values: 0+30x40}
      - {series: 'fairshare_refusals_total{instance="well", code="not_found"}', values: 0+120x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="FairshareManyPreemptions", instance="ill"}', value: 1}
          - {labels: '{alertname="FairshareSlowCommits", instance="ill"}', value: 1}
          - {labels: '{alertname="FairshareLoopBusy", instance="ill"}', value: 1}
          - {labels: '{alertname="FairshareCallsRefused", instance="ill"}', value: 1}
