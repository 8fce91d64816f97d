# promtool test rules deploy/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: unavailable keys page, unless it is brief
    interval: 1m
    input_series:
      - {series: 'rondo_arcs_unavailable{instance="a"}', values: 0 1 0 2 2}
      - {series: 'rondo_arcs_unavailable{instance="b"}', values: 0x4}
    alert_rule_test:
      - {alertname: RondoKeysUnavailable, eval_time: 1m}
      - {alertname: RondoKeysUnavailable, eval_time: 2m}
      - alertname: RondoKeysUnavailable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: Some keys wait for absent peers. rondo ring names them.}

  - name: a peer that is down, starting or not ready is reported
    interval: 1m
    input_series:
      - {series: 'up{job="rondo", instance="healthy"}', values: 1x6}
      - {series: 'rondo_ready{instance="healthy"}', values: 1x6}
      - {series: 'up{job="rondo", instance="down"}', values: 0x6}
      - {series: 'up{job="rondo", instance="starting"}', values: 1x6}
      - {series: 'up{job="rondo", instance="unready"}', values: 1x6}
      - {series: 'rondo_ready{instance="unready"}', values: 0x6}
      - {series: 'up{job="other", instance="unrelated"}', values: 0x6}
    alert_rule_test:
      - {alertname: RondoPeerNotServing, eval_time: 4m}
      - alertname: RondoPeerNotServing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: ticket, job: rondo, instance: down}
            exp_annotations: {summary: "down is down, or cannot serve."}
          - exp_labels: {severity: ticket, job: rondo, instance: starting}
            exp_annotations: {summary: "starting is down, or cannot serve."}
          - exp_labels: {severity: ticket, job: rondo, instance: unready}
            exp_annotations: {summary: "unready is down, or cannot serve."}

  - name: a shortage of copies alerts only after 15 minutes
    interval: 1m
    input_series:
      - {series: 'rondo_arcs_short_of_copies{instance="a"}', values: 3x16 0}
    alert_rule_test:
      - {alertname: RondoShortOfCopies, eval_time: 14m}
      - alertname: RondoShortOfCopies
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "Some keys have too few copies. Are there enough peers with free space?"}
      - {alertname: RondoShortOfCopies, eval_time: 17m}

  - name: one crash is not flapping
    interval: 1m
    input_series:
      - {series: 'rondo_suspicions_total{instance="a"}', values: 0+1x15}
      - {series: 'rondo_suspicions_total{instance="b"}', values: 20x7 21x7}
    alert_rule_test:
      - alertname: RondoPeersFlapping
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: a keeps losing its neighbours.}

  - name: only the slow disk is reported
    interval: 1m
    input_series:
      - {series: 'rondo_sync_duration_seconds_bucket{instance="a", le="0.25"}', values: 0+98x15}
      - {series: 'rondo_sync_duration_seconds_count{instance="a"}', values: 0+100x15}
      # Every sync of b takes 0.11 s.
      - {series: 'rondo_sync_duration_seconds_bucket{instance="b", le="0.1024"}', values: 0x15}
      - {series: 'rondo_sync_duration_seconds_bucket{instance="b", le="0.25"}', values: 0+100x15}
      - {series: 'rondo_sync_duration_seconds_bucket{instance="b", le="0.4096"}', values: 0+100x15}
      - {series: 'rondo_sync_duration_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x15}
      - {series: 'rondo_sync_duration_seconds_count{instance="b"}', values: 0+100x15}
    alert_rule_test:
      - {alertname: RondoSlowDisk, eval_time: 9m}
      - alertname: RondoSlowDisk
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "Syncs at a are slow, and every write that it holds waits for them."}

  - name: it pages once the last peer is down
    interval: 1m
    input_series:
      - {series: 'rondo_ready{instance="a"}', values: 1 stale}
      - {series: 'rondo_ready{instance="b"}', values: 1x4 0 stale}
    alert_rule_test:
      - {alertname: RondoRingDown, eval_time: 4m}
      - alertname: RondoRingDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "No peer can serve, or none is scraped."}

  - name: only the full peer is reported
    interval: 1m
    input_series:
      - {series: 'rondo_full{instance="a"}', values: 1x3}
      - {series: 'rondo_full{instance="b"}', values: 0x3}
    alert_rule_test:
      - alertname: RondoPeerFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "a is out of space. Free some, or add a peer."}

  - name: a degraded ring pages after five minutes, but not during a restart
    interval: 1m
    input_series:
      - {series: 'rondo_degraded{instance="a"}', values: 1x3 0x3 1x10}
      - {series: 'rondo_degraded{instance="b"}', values: 0x18}
    alert_rule_test:
      - {alertname: RondoRingDegraded, eval_time: 3m}
      - {alertname: RondoRingDegraded, eval_time: 12m}
      - alertname: RondoRingDegraded
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "A missing, full or slow peer has left some keys with too few copies. rondo ring shows the next step."}

  - name: a missing peer is reported once, across restarts of its observers, until it returns
    interval: 1m
    input_series:
      - {series: 'rondo_peer_missing_since_timestamp_seconds{instance="a", peer="P", address="/ip4/10.0.0.3/tcp/7400"}', values: 60x3 stale _ 60x4 stale}
      - {series: 'rondo_peer_missing_since_timestamp_seconds{instance="b", peer="P", address="/ip4/10.0.0.3/tcp/7400"}', values: 60x3 stale _ 60x4 stale}
    alert_rule_test:
      - {alertname: RondoPeerMissing, eval_time: 6m}
      - alertname: RondoPeerMissing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: ticket, peer: P, address: /ip4/10.0.0.3/tcp/7400}
            exp_annotations: {summary: "P at /ip4/10.0.0.3/tcp/7400 has been missing for 6m 0s. Restart it, or forget it."}
      - {alertname: RondoPeerMissing, eval_time: 12m}

  - name: rejected writes page
    interval: 1m
    input_series:
      - {series: 'rondo_read_only{instance="a"}', values: 0 0 1x3}
    alert_rule_test:
      - {alertname: RondoWritesRejected, eval_time: 1m}
      - alertname: RondoWritesRejected
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Writes would reach fewer disks than --min-copies. rondo ring names the peers to start."}

  - name: only a lasting relay is reported
    interval: 1m
    input_series:
      - {series: 'rondo_peers_relayed{instance="a"}', values: 1x20}
      - {series: 'rondo_peers_relayed{instance="b"}', values: 0x10 1x9}
    alert_rule_test:
      - alertname: RondoPeersRelayed
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "a reaches some peers only through a relay. rondo ring names any single point of failure."}
