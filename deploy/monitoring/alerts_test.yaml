# For `promtool test rules`: a sound cluster with one election raises no alert, and a sick one raises each.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: sound
    interval: 1m
    input_series:
      - {series: 'lent_ready{job="lent", instance="a"}', values: "1x10 stale"}
      - {series: 'lent_ready{job="lent", instance="b"}', values: "1x40"}
      - {series: 'lent_raft_state{job="lent", instance="a", state="leader"}', values: "1x10 stale"}
      - {series: 'lent_raft_state{job="lent", instance="b", state="leader"}', values: "0x10 1x30"}
      - {series: 'lent_raft_term{job="lent", instance="b"}', values: "2x10 3x30"}
      - {series: 'lent_nodes{job="lent", instance="b", state="dead"}', values: "_x11 1 0x30"}
      - {series: 'lent_jobs{job="lent", instance="a", state="failed"}', values: "2x10 stale"}
      - {series: 'lent_jobs{job="lent", instance="b", state="failed"}', values: "_x11 2x30"}
      - {series: 'lent_jobs{job="lent", instance="b", state="queued"}', values: "_x11 1x20 0x10"}
      - {series: 'lent_recoveries_total{job="lent", instance="b"}', values: "0x10 1x30"}
      - {series: 'lent_checkpoints_failing{job="lent", instance="b"}', values: "_x11 1 0x30"}
      - {series: 'lent_checkpoint_age_seconds{job="lent", instance="b"}', values: "_x11 30x30"}
      - {series: 'lent_resends_total{job="lent", instance="b"}', values: "0+1x40"}
      - {series: 'lent_messages_total{job="lent", instance="b", direction="sent"}', values: "0+1000x40"}
      - {series: 'lent_certificate_expiry_timestamp_seconds{job="lent", instance="b"}', values: "60000000x40"}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: sick
    interval: 1m
    input_series:
      - {series: 'lent_ready{job="gone", instance="a"}', values: "1x10 stale"}
      - {series: 'lent_raft_state{job="lent", instance="b", state="leader"}', values: "0x40"}
      - {series: 'lent_raft_term{job="lent", instance="b"}', values: "2+1x40"}
      - {series: 'lent_nodes{job="lent", instance="b", state="dead"}', values: "1x40"}
      - {series: 'lent_jobs{job="lent", instance="b", state="failed"}', values: "0x35 1x5"}
      - {series: 'lent_jobs{job="lent", instance="b", state="recovering"}', values: "1x40"}
      - {series: 'lent_recoveries_total{job="lent", instance="b"}', values: "0+1x40"}
      - {series: 'lent_checkpoints_failing{job="lent", instance="b"}', values: "1x40"}
      - {series: 'lent_checkpoint_age_seconds{job="lent", instance="b"}', values: "0+60x40"}
      - {series: 'lent_resends_total{job="lent", instance="b"}', values: "0+100x40"}
      - {series: 'lent_messages_total{job="lent", instance="b", direction="sent"}', values: "0+1000x40"}
      - {series: 'lent_certificate_expiry_timestamp_seconds{job="lent", instance="b"}', values: "86400x40"}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="LentNoLeader"}', value: 1}
          - {labels: '{alertname="LentUnreachable"}', value: 1}
          - {labels: '{alertname="LentNodeDead"}', value: 1}
          - {labels: '{alertname="LentFrequentElections"}', value: 1}
          - {labels: '{alertname="LentJobFailed"}', value: 1}
          - {labels: '{alertname="LentJobsWaiting"}', value: 1}
          - {labels: '{alertname="LentRepeatedRecoveries"}', value: 1}
          - {labels: '{alertname="LentCheckpointsFailing"}', value: 1}
          - {labels: '{alertname="LentCheckpointOld"}', value: 1}
          - {labels: '{alertname="LentMessagesLost"}', value: 1}
          - {labels: '{alertname="LentCertificateExpiring"}', value: 1}
