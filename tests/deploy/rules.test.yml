# For `promtool test rules`. In each case the instance, source or monitor called "well" must stay quiet.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: an instance that cannot be scraped
    interval: 1m
    input_series:
      - {series: 'up{job="plantwatch", instance="a"}', values: 1 1 0x10}
      - {series: 'up{job="plantwatch", instance="well"}', values: 1 1 1 0 1x8}
      - {series: 'up{job="node", instance="well"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 3m, alertname: PlantwatchDown}
      - eval_time: 4m
        alertname: PlantwatchDown
        exp_alerts:
          - exp_labels: {severity: critical, job: plantwatch, instance: a}
            exp_annotations:
              summary: plantwatch cannot be scraped at a.
              advice: &down Check that the process runs, and read its log.

  - name: no instance at all
    interval: 1m
    alert_rule_test:
      - eval_time: 3m
        alertname: PlantwatchDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: plantwatch cannot be scraped., advice: *down}

  - name: a stall, but not an idle instance or one that waits for a fit on its way through history
    interval: 1m
    input_series:
      - {series: 'plantwatch_lag_records{instance="a", source="dcs"}', values: 0+100x30}
      - {series: 'plantwatch_commits_total{instance="a"}', values: 0+9x10 90x20}
      - {series: 'plantwatch_catching_up{instance="a"}', values: 0x30}
      - {series: 'plantwatch_lag_records{instance="well", source="dcs"}', values: 0x30}
      - {series: 'plantwatch_commits_total{instance="well"}', values: 5x30}
      - {series: 'plantwatch_catching_up{instance="well"}', values: 0x30}
      - {series: 'plantwatch_lag_records{instance="new", source="dcs"}', values: 9000x30}
      - {series: 'plantwatch_commits_total{instance="new"}', values: 5x30}
      - {series: 'plantwatch_catching_up{instance="new"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: PlantwatchStalled}
      - eval_time: 22m
        alertname: PlantwatchStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: plantwatch at a has records to read, but commits nothing.
              advice: Read /readyz and the log. A restart loses nothing.

  - name: lag is judged in time, not in records
    interval: 1m
    input_series:
      - {series: 'plantwatch_lag_records{instance="a", source="dcs"}', values: 600x30}
      - {series: 'plantwatch_records_total{instance="a", source="dcs"}', values: 0+60x30}
      - {series: 'plantwatch_lag_records{instance="a", source="well"}', values: 50000x30}
      - {series: 'plantwatch_records_total{instance="a", source="well"}', values: 0+600000x30}
      - {series: 'plantwatch_catching_up{instance="a"}', values: 0x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: PlantwatchLagging
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: dcs}
            exp_annotations:
              summary: plantwatch needs 10m 0s to read what waits in dcs.
              advice: Give it more CPU, install the `fast` extra, or spread the assets over more instances.

  - name: rejects are added up over their reasons
    interval: 1m
    input_series:
      - {series: 'plantwatch_records_total{job="p", source="dcs"}', values: 0+100x30}
      - {series: 'plantwatch_rejected_total{job="p", source="dcs", reason="late"}', values: 0+4x30}
      - {series: 'plantwatch_rejected_total{job="p", source="dcs", reason="malformed"}', values: 0+4x30}
      - {series: 'plantwatch_records_total{job="p", source="well"}', values: 0+100x30}
      - {series: 'plantwatch_rejected_total{job="p", source="well", reason="late"}', values: 0+4x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: PlantwatchRejects
        exp_alerts:
          - exp_labels: {severity: warning, job: p, source: dcs}
            exp_annotations:
              summary: 8% of the records from dcs are rejected.
              advice: The status page lists the latest, each with its reason.

  - name: the daemon's own complaints
    interval: 1m
    input_series:
      - {series: 'plantwatch_ready{instance="a"}', values: 0x30}
      - {series: 'plantwatch_ready{instance="well"}', values: 1x17 0 0 0 1x9}
      - {series: 'plantwatch_problems{instance="a", kind="silent_source"}', values: 1x30}
      - {series: 'plantwatch_problems{instance="a", kind="state_folder"}', values: 1x30}
      - {series: 'plantwatch_problems{instance="a", kind="silent_sender"}', values: 1x30}
      - {series: 'plantwatch_problems{instance="a", kind="alertmanager"}', values: 0x30}
      - {series: 'plantwatch_shards{job="p", instance="a"}', values: 0x30}
      - {series: 'plantwatch_shards{job="well", instance="standby"}', values: 0x30}
      - {series: 'plantwatch_shards{job="well", instance="well"}', values: 12x30}
      - {series: 'plantwatch_recoveries_total{job="p", instance="a"}', values: 0+1x30}
      - {series: 'plantwatch_recoveries_total{job="well", instance="well"}', values: 0 12x29}
    alert_rule_test:
      - eval_time: 20m
        alertname: PlantwatchNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: plantwatch at a cannot do its whole job.
              advice: Its status page and /readyz name the cause.
      - eval_time: 20m
        alertname: PlantwatchSourceSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: silent_source}
            exp_annotations:
              summary: A source has stopped sending to plantwatch at a.
              advice: The status page names it. Check the gateway that writes its topic.
      - eval_time: 20m
        alertname: PlantwatchImpaired
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: state_folder}
            exp_annotations:
              summary: plantwatch at a has trouble with its state folder.
              advice: Predictions go on. Its status page and /readyz name the cause.
      - eval_time: 20m
        alertname: PlantwatchSenderTrouble
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: silent_sender}
            exp_annotations:
              summary: plantwatch at a reports a silent sender problem.
              advice: Its status page and /readyz name the sender. Check that gateway's connection and clock.
      - eval_time: 20m
        alertname: PlantwatchNobodyServes
        exp_alerts:
          - exp_labels: {severity: critical, job: p}
            exp_annotations:
              summary: Every instance of plantwatch is standing by.
              advice: Check that the input topics exist, and that no other program uses the same Kafka group.
      - eval_time: 20m
        alertname: PlantwatchKeepsRecovering
        exp_alerts:
          - exp_labels: {severity: warning, job: p, instance: a}
            exp_annotations:
              summary: plantwatch at a keeps going back to its stored state.
              advice: Look for a broker or another instance that keeps restarting.

  - name: a monitor that falls silent, but not one that answers every three hours
    interval: 5m
    input_series:
      - {series: 'plantwatch_predictions_total{job="p", monitor="butane"}', values: 0+5x48 240x24}
      - {series: 'plantwatch_predictions_total{job="p", monitor="well"}', values: 0x11 1x35 2x35}
    alert_rule_test:
      - {eval_time: 4h50m, alertname: PlantwatchMonitorSilent}
      - eval_time: 5h30m
        alertname: PlantwatchMonitorSilent
        exp_alerts:
          - exp_labels: {severity: warning, job: p, monitor: butane}
            exp_annotations:
              summary: butane has published nothing for an hour.
              advice: See whether its source still sends rows, and whether they are rejected.

  - name: models that are degraded, stale, missing or failing
    interval: 5m
    input_series:
      - {series: 'plantwatch_error{monitor="wear", asset="P1"}', values: 3x84}
      - {series: 'plantwatch_naive_error{monitor="wear", asset="P1"}', values: 2x84}
      - {series: 'plantwatch_error{monitor="well"}', values: 2.1x84}
      - {series: 'plantwatch_naive_error{monitor="well"}', values: 2x84}
      - {series: 'plantwatch_prediction_timestamp_seconds{monitor="butane"}', values: 2592000+300x84}
      - {series: 'plantwatch_model_timestamp_seconds{monitor="butane"}', values: 0x84}
      - {series: 'plantwatch_prediction_timestamp_seconds{monitor="well"}', values: 2592000+300x84}
      - {series: 'plantwatch_model_timestamp_seconds{monitor="well"}', values: 2000000x84}
      - {series: 'plantwatch_assets{job="p", monitor="wear", status="bad"}', values: 3x84}
      - {series: 'plantwatch_assets{job="p", monitor="well", status="bad"}', values: 0x70 1x14}
      - {series: 'plantwatch_assets{job="p", monitor="well", status="good"}', values: 9x84}
      - {series: 'plantwatch_fits_total{job="p", monitor="wear", outcome="crashed"}', values: 0x40 2x44}
      - {series: 'plantwatch_fits_total{job="p", monitor="wear", outcome="timed_out"}', values: 0x50 1x34}
      - {series: 'plantwatch_fits_total{job="p", monitor="well", outcome="ok"}', values: 0+1x84}
      - {series: 'plantwatch_fits_total{job="p", monitor="well", outcome="failed"}', values: 0x50 1x34}
    alert_rule_test:
      - {eval_time: 5h, alertname: PlantwatchModelDegraded}
      - eval_time: 7h
        alertname: PlantwatchModelDegraded
        exp_alerts:
          - exp_labels: {severity: warning, monitor: wear, asset: P1}
            exp_annotations:
              summary: wear on P1 does worse than the naive method.
              advice: Do not rely on it. Look for wrong labels, a dead input or a pinned version.
      - eval_time: 7h
        alertname: PlantwatchModelStale
        exp_alerts:
          - exp_labels: {severity: warning, monitor: butane}
            exp_annotations:
              summary: butane serves a model over 30 days old.
              advice: See whether labels still arrive, and whether a version is pinned.
      - eval_time: 7h
        alertname: PlantwatchNoAnswer
        exp_alerts:
          - exp_labels: {severity: warning, job: p, monitor: wear}
            exp_annotations:
              summary: wear has no answer for 3 of its assets.
              advice: The status page gives the reasons, such as missing inputs or too few labels.
      - eval_time: 7h
        alertname: PlantwatchFitsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: p, monitor: wear}
            exp_annotations:
              summary: Fits of wear keep failing, so an older model serves.
              advice: Its list of versions gives the error. The trainer may need more memory or a longer training.time_limit.
