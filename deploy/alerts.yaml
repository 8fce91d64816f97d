# These expect the peers to be scraped by a job named rondo.
groups:
  - name: rondo
    rules:
      - alert: RondoKeysUnavailable
        expr: max(rondo_arcs_unavailable) > 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: Some keys wait for absent peers. rondo ring names them.
      - alert: RondoRingDown
        # With no peer running, none reports an unavailable arc.
        expr: absent(rondo_ready == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No peer can serve, or none is scraped.
      - alert: RondoWritesRejected
        expr: max(rondo_read_only) == 1
        for: 30s
        labels: {severity: page}
        annotations:
          summary: Writes would reach fewer disks than --min-copies. rondo ring names the peers to start.
      - alert: RondoRingDegraded
        # A restart, or the transfer after a crash, usually ends sooner.
        expr: max(rondo_degraded) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: A missing, full or slow peer has left some keys with too few copies. rondo ring shows the next step.
      - alert: RondoPeerMissing
        # The timestamp survives restarts of the observers, which would reset a "for" clause.
        expr: time() - max by (peer, address) (rondo_peer_missing_since_timestamp_seconds) > 300
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.peer }} at {{ $labels.address }} has been missing for {{ $value | humanizeDuration }}. Restart it, or forget it."
      - alert: RondoPeersRelayed
        expr: rondo_peers_relayed > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} reaches some peers only through a relay. rondo ring names any single point of failure."
      - alert: RondoPeerFull
        expr: rondo_full == 1
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is out of space. Free some, or add a peer."
      - alert: RondoPeerNotServing
        # A peer that is down, or still starting, has no rondo_ready at all.
        expr: up{job="rondo"} unless on (instance) rondo_ready == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot serve."
      - alert: RondoShortOfCopies
        expr: sum(rondo_arcs_short_of_copies) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Some keys have too few copies. Are there enough peers with free space?
      - alert: RondoPeersFlapping
        expr: increase(rondo_suspicions_total[15m]) > 5
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its neighbours."
      - alert: RondoSlowDisk
        # More than 1% of syncs take over 0.25 s. histogram_quantile would only estimate that.
        expr: >-
          rate(rondo_sync_duration_seconds_bucket{le="0.25"}[5m])
          / ignoring (le) rate(rondo_sync_duration_seconds_count[5m]) < 0.99
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Syncs at {{ $labels.instance }} are slow, and every write that it holds waits for them."
