# Every alert has an entry in docs/runbook.md and a test in rules.test.yml.
# The rules expect a scrape job with "streamguard" in its name.
groups:
  - name: streamguard
    rules:
      # Thresholds: all that there is to tune.

      - record: streamguard:max_rejected_share  # of the input, over ten minutes
        expr: vector(0.01)
      - record: streamguard:max_evicted_series  # in an hour
        expr: vector(0)
      - record: streamguard:max_overflow_series
        expr: vector(0)
      - record: streamguard:max_consumer_lag  # messages in one topic, for one worker
        expr: vector(10000)
      - record: streamguard:max_backlog_seconds  # without once catching up
        expr: vector(600)
      - record: streamguard:max_restarts  # in fifteen minutes
        expr: vector(3)

      # Sensors

      # While a monitor restarts or catches up, its alerts stand for up to five minutes rather than clear and return.
      - record: streamguard:alert_active
        expr: |
          streamguard_alert_active
          or (
            streamguard:alert_active
              and on (job, instance) max_over_time(streamguard_caught_up[5m]) == 1
              unless on (job, instance) streamguard_caught_up == 1
          )

      - alert: StreamguardCriticalIncident
        expr: streamguard:alert_active{severity="critical", kind!~"gap|stuck"}
        annotations:
          summary: &reading >-
            {{ $labels.series }}
            {{- $own := printf "{series_id=%q,severity=%q,instance=%q}[5m]" $labels.series_id $labels.severity $labels.instance }}
            {{- with printf "last_over_time(streamguard_alert_value%s)" $own | query }} reads {{ first . | value | printf "%.6g" }}
            {{- else }} has an incident{{ end }}
            {{- with printf "last_over_time(streamguard_alert_usual%s)" $own | query }} where {{ first . | value | printf "%.4g" }} is usual{{ end }}
          url: &link >-
            {{ with printf "last_over_time(streamguard_page_info{instance=%q}[5m])" $labels.instance | query -}}
            {{ first . | label "url" }}/#/series/{{ $labels.series_id }}{{ end }}
          runbook: docs/runbook.md#streamguardcriticalincident

      - alert: StreamguardIncident
        expr: streamguard:alert_active{severity="warning", kind!~"gap|stuck"}
        annotations:
          summary: *reading
          url: *link
          runbook: docs/runbook.md#streamguardincident

      - alert: StreamguardSensorSilent
        expr: streamguard:alert_active{kind="gap", series!="*"}
        annotations:
          summary: "{{ $labels.series }} has stopped sending readings"
          url: *link
          runbook: docs/runbook.md#streamguardsensorsilent

      - alert: StreamguardSensorStuck
        expr: streamguard:alert_active{kind="stuck"}
        annotations:
          summary: "{{ $labels.series }} keeps repeating one value"
          url: *link
          runbook: docs/runbook.md#streamguardsensorstuck

      # Input

      - alert: StreamguardInputStopped
        expr: streamguard:alert_active{kind="gap", series="*"}
        labels: {severity: critical}
        annotations:
          summary: "All input to {{ $labels.instance }} has stopped"
          runbook: docs/runbook.md#streamguardinputstopped

      - record: streamguard:rejected:rate10m
        expr: sum without (reason) (rate(streamguard_rejected_total[10m]))

      - alert: StreamguardRejectingInput
        expr: |
          streamguard:rejected:rate10m / (streamguard:rejected:rate10m + rate(streamguard_measurements_total[10m]))
            > scalar(streamguard:max_rejected_share)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $value | humanizePercentage }} of its input"
          runbook: docs/runbook.md#streamguardrejectinginput

      - alert: StreamguardEvictingSeries
        expr: increase(streamguard_evicted_series_total[1h]) > scalar(streamguard:max_evicted_series)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is forgetting series to stay under its cap"
          runbook: docs/runbook.md#streamguardevictingseries

      - alert: StreamguardGaugesCapped
        expr: streamguard_overflow_series > scalar(streamguard:max_overflow_series)
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} exports no gauges for {{ $value }} series"
          runbook: docs/runbook.md#streamguardgaugescapped

      # Messages that wait and do not drain. A backlog that shrinks is being dealt with.
      - record: streamguard:consumer_lag
        expr: sum without (partition) (streamguard_consumer_lag)

      - alert: StreamguardConsumerLag
        expr: |
          min_over_time(streamguard:consumer_lag[5m]) > scalar(streamguard:max_consumer_lag)
            and streamguard:consumer_lag >= streamguard:consumer_lag offset 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is falling behind on {{ $labels.topic }}"
          runbook: docs/runbook.md#streamguardconsumerlag

      - alert: StreamguardBehind
        expr: streamguard_backlog_seconds > scalar(streamguard:max_backlog_seconds)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not caught up for {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#streamguardbehind

      # A reset most often comes at start-up, before a first scrape could see the counter at 0.
      - alert: StreamguardOffsetReset
        expr: |
          increase(streamguard_offset_resets_total[1h]) > 0
          or (streamguard_offset_resets_total > 0 and time() - streamguard_start_time_seconds < 3600)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lost its place in Kafka, and input may have gone unjudged"
          runbook: docs/runbook.md#streamguardoffsetreset

      # The monitor itself

      - alert: StreamguardMonitorStalled
        expr: streamguard_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is running but makes no progress"
          runbook: docs/runbook.md#streamguardmonitorstalled

      - alert: StreamguardMonitorAbsent
        expr: up{job=~".*streamguard.*"} == 0 or absent(up{job=~".*streamguard.*"})
        for: 2m  # long enough for a restart
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.instance \"streamguard\" }} cannot be scraped, so its series are not watched"
          runbook: docs/runbook.md#streamguardmonitorabsent

      # A monitor that fails at each start is up too often to be absent, and never for long enough to stall.
      - alert: StreamguardMonitorRestarting
        expr: changes(streamguard_start_time_seconds[15m]) > scalar(streamguard:max_restarts)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in fifteen minutes"
          runbook: docs/runbook.md#streamguardmonitorrestarting

      - alert: StreamguardProgressNotSaved
        expr: streamguard_commit_failing == 1 or streamguard_snapshot_failing == 1
        for: 2m  # long enough for a rebalance
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its offsets or its state"
          runbook: docs/runbook.md#streamguardprogressnotsaved

      - alert: StreamguardReportFailed
        expr: streamguard_report_failing == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not write its latest report"
          runbook: docs/runbook.md#streamguardreportfailed

      - alert: StreamguardNotificationsFailing
        expr: streamguard_notification_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach a receiver of its notifications"
          runbook: docs/runbook.md#streamguardnotificationsfailing

      - alert: StreamguardReloadFailed
        expr: streamguard_reload_failing == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new settings"
          runbook: docs/runbook.md#streamguardreloadfailed
