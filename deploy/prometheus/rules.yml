# Alerts about plantwatch itself. It sends alerts about the plant straight to Alertmanager.
# The scrape job's name must contain "plantwatch". Instances that share a Kafka group belong in one job.
groups:
  - name: plantwatch-daemon
    rules:
      - alert: PlantwatchDown
        expr: up{job=~".*plantwatch.*"} == 0 or absent(up{job=~".*plantwatch.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'plantwatch cannot be scraped{{ with $labels.instance }} at {{ . }}{{ end }}.'
          advice: Check that the process runs, and read its log.

      - alert: PlantwatchNotReady
        expr: plantwatch_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'plantwatch at {{ $labels.instance }} cannot do its whole job.'
          advice: Its status page and /readyz name the cause.

      - alert: PlantwatchNobodyServes
        expr: sum by (job) (plantwatch_shards) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Every instance of plantwatch is standing by.
          advice: Check that the input topics exist, and that no other program uses the same Kafka group.

      - alert: PlantwatchStalled
        expr: |
          sum without (source) (plantwatch_lag_records) > 0
            and increase(plantwatch_commits_total[5m]) == 0
            and plantwatch_catching_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'plantwatch at {{ $labels.instance }} has records to read, but commits nothing.'
          advice: Read /readyz and the log. A restart loses nothing.

      - alert: PlantwatchKeepsRecovering
        expr: increase(plantwatch_recoveries_total[30m]) > 5 * clamp_min(plantwatch_shards, 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'plantwatch at {{ $labels.instance }} keeps going back to its stored state.'
          advice: Look for a broker or another instance that keeps restarting.

      - alert: PlantwatchImpaired
        expr: plantwatch_problems{kind=~"state_folder|alertmanager"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'plantwatch at {{ $labels.instance }} has trouble with its {{ $labels.kind | reReplaceAll "_" " " }}.'
          advice: Predictions go on. Its status page and /readyz name the cause.

  - name: plantwatch-sources
    rules:
      - alert: PlantwatchSenderTrouble
        expr: plantwatch_problems{kind=~"sender_clock|late_sender|silent_sender"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'plantwatch at {{ $labels.instance }} reports a {{ $labels.kind | reReplaceAll "_" " " }} problem.'
          advice: Its status page and /readyz name the sender. Check that gateway's connection and clock.

      # The daemon judges silence, as it knows each source's period.
      - alert: PlantwatchSourceSilent
        expr: plantwatch_problems{kind="silent_source"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'A source has stopped sending to plantwatch at {{ $labels.instance }}.'
          advice: The status page names it. Check the gateway that writes its topic.

      - alert: PlantwatchLagging
        expr: |
          plantwatch_lag_records / (rate(plantwatch_records_total[10m]) > 0) > 300
            and ignoring (source) plantwatch_catching_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'plantwatch needs {{ $value | humanizeDuration }} to read what waits in {{ $labels.source }}.'
          advice: Give it more CPU, install the `fast` extra, or spread the assets over more instances.

      - alert: PlantwatchRejects
        expr: |
          sum by (job, source) (rate(plantwatch_rejected_total[1h]))
            / sum by (job, source) (rate(plantwatch_records_total[1h])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the records from {{ $labels.source }} are rejected.'
          advice: The status page lists the latest, each with its reason.

  - name: plantwatch-models
    rules:
      # Only for a monitor that used to answer several times an hour, so that a daily one is left in peace.
      - alert: PlantwatchMonitorSilent
        expr: |
          sum by (job, monitor) (increase(plantwatch_predictions_total[1h])) == 0
            and sum by (job, monitor) (count_over_time((increase(plantwatch_predictions_total[15m]) > 0)[1d:15m])) >= 8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.monitor }} has published nothing for an hour.'
          advice: See whether its source still sends rows, and whether they are rejected.

      - alert: PlantwatchNoAnswer
        expr: sum by (job, monitor) (plantwatch_assets{status="bad"}) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.monitor }} has no answer for {{ $value }} of its assets.'
          advice: The status page gives the reasons, such as missing inputs or too few labels.

      - alert: PlantwatchModelDegraded
        expr: plantwatch_error > 1.2 * plantwatch_naive_error
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.monitor }}{{ with $labels.asset }} on {{ . }}{{ end }} does worse than the naive method.'
          advice: Do not rely on it. Look for wrong labels, a dead input or a pinned version.

      # Both times are the plant's, so a stopped plant does not age its models.
      - alert: PlantwatchModelStale
        expr: plantwatch_prediction_timestamp_seconds - plantwatch_model_timestamp_seconds > 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.monitor }}{{ with $labels.asset }} on {{ . }}{{ end }} serves a model over 30 days old.'
          advice: See whether labels still arrive, and whether a version is pinned.

      - alert: PlantwatchFitsFailing
        expr: sum by (job, monitor) (increase(plantwatch_fits_total{outcome!="ok"}[6h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: 'Fits of {{ $labels.monitor }} keep failing, so an older model serves.'
          advice: Its list of versions gives the error. The trainer may need more memory or a longer training.time_limit.
