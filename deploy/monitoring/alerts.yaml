# Alert rules for Prometheus. They take the targets of one scrape job in one namespace for one cluster.
groups:
  - name: lent
    rules:
      - alert: LentNoLeader
        expr: max by (namespace, job) (lent_raft_state{state="leader"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node leads, so no job runs. Bring most of the voters back.

      - alert: LentUnreachable
        expr: >-
          count by (namespace, job) (max_over_time(lent_ready[6h]))
          unless count by (namespace, job) (lent_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node of the cluster can be scraped.

      - alert: LentNodeDead
        expr: max by (namespace, job) (lent_nodes{state="dead"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Dead members: {{ $value }}. Restart them, or retire them with lent-ctl drain."

      - alert: LentFrequentElections
        expr: delta(max by (namespace, job) (lent_raft_term)[30m:1m]) > 10
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing. Look for starved CPUs, slow disks or a lossy network.

      - alert: LentJobFailed
        expr: >-
          max by (namespace, job) (lent_jobs{state="failed"})
          > min by (namespace, job) (min_over_time(lent_jobs{state="failed"}[15m]))
        labels: {severity: warning}
        annotations:
          summary: A job has failed. lent-ctl jobs tells which.

      - alert: LentJobsWaiting
        expr: sum by (namespace, job) (lent_jobs{state=~"queued|recovering"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Jobs have waited for 30 minutes, for memory or for a node that has their checkpoint.

      - alert: LentRepeatedRecoveries
        expr: sum by (namespace, job) (increase(lent_recoveries_total[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Jobs keep going back to their checkpoints. Look for nodes that restart or run out of memory.

      - alert: LentCheckpointsFailing
        expr: max by (namespace, job) (lent_checkpoints_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Checkpoints fail, perhaps on a full disk. lent-ctl status tells why.

      - alert: LentCheckpointOld
        expr: max by (namespace, job) (lent_checkpoint_age_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: A job has run for {{ $value | humanizeDuration }} since its last checkpoint.

      - alert: LentMessagesLost
        expr: rate(lent_resends_total[5m]) / ignoring (direction) rate(lent_messages_total{direction="sent"}[5m]) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sends over 5% of its messages again, which slows jobs."

      - alert: LentCertificateExpiring
        expr: min by (namespace, job) (lent_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: A node's certificate ends within 30 days. Run lent-ctl init --renew, and restart the nodes.
