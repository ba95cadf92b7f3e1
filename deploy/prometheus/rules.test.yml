# Run with: promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]

tests:
  - name: each kind of incident raises its own alert and no other, which clears with the incident
    interval: 1m
    input_series:
      - {series: 'streamguard_alert_active{instance="v",series="a",series_id="1f",site="x",severity="critical",kind="level_shift"}', values: 1 1 stale}
      - {series: 'streamguard_alert_value{instance="v",series_id="1f",severity="critical"}', values: "-9.25"}
      - {series: 'streamguard_alert_usual{instance="v",series_id="1f",severity="critical"}', values: "-18.00012"}
      - {series: 'streamguard_page_info{instance="v",url="https://guard.example"}', values: "1"}
      - {series: 'streamguard_alert_active{series="b",severity="warning",kind="additive"}', values: 1 1 stale}
      - {series: 'streamguard_alert_active{series="c",severity="warning",kind="gap"}', values: 1 1 stale}
      - {series: 'streamguard_alert_active{series="d",severity="critical",kind="stuck"}', values: 1 1 stale}
      - {series: 'streamguard_alert_active{instance="w",series="*",severity="warning",kind="gap"}', values: 1 1 stale}
    alert_rule_test:
      - alertname: StreamguardCriticalIncident
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: v, series: a, series_id: 1f, site: x, severity: critical, kind: level_shift}
            exp_annotations:
              summary: a reads -9.25 where -18 is usual
              url: https://guard.example/#/series/1f
              runbook: docs/runbook.md#streamguardcriticalincident
      - alertname: StreamguardIncident
        eval_time: 0m
        exp_alerts:
          - exp_labels: {series: b, severity: warning, kind: additive}
            exp_annotations: {summary: b has an incident, url: "", runbook: docs/runbook.md#streamguardincident}
      - alertname: StreamguardSensorSilent
        eval_time: 0m
        exp_alerts:
          - exp_labels: {series: c, severity: warning, kind: gap}
            exp_annotations: {summary: c has stopped sending readings, url: "", runbook: docs/runbook.md#streamguardsensorsilent}
      - alertname: StreamguardSensorStuck
        eval_time: 0m
        exp_alerts:
          - exp_labels: {series: d, severity: critical, kind: stuck}
            exp_annotations: {summary: d keeps repeating one value, url: "", runbook: docs/runbook.md#streamguardsensorstuck}
      - alertname: StreamguardInputStopped
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: w, series: "*", severity: critical, kind: gap}
            exp_annotations: {summary: All input to w has stopped, runbook: docs/runbook.md#streamguardinputstopped}
      - {alertname: StreamguardCriticalIncident, eval_time: 2m}
      - {alertname: StreamguardIncident, eval_time: 2m}
      - {alertname: StreamguardSensorSilent, eval_time: 2m}
      - {alertname: StreamguardSensorStuck, eval_time: 2m}
      - {alertname: StreamguardInputStopped, eval_time: 2m}

  - name: an alert stands through a restart, but not for long after its monitor has gone
    interval: 1m
    input_series:
      - {series: 'streamguard_alert_active{instance="back"}', values: 1 stale _ 1 stale}
      - {series: 'streamguard_caught_up{instance="back"}', values: 1 stale 0 1+0x9}
      - {series: 'streamguard_alert_active{instance="gone"}', values: 1 stale}
      - {series: 'streamguard_caught_up{instance="gone"}', values: 1 stale}
    promql_expr_test:
      - {expr: "count(streamguard:alert_active)", eval_time: 2m, exp_samples: [{value: 2}]}
      - expr: count by (instance) (streamguard:alert_active)
        eval_time: 4m
        exp_samples: [{labels: '{instance="gone"}', value: 1}]
      - {expr: "streamguard:alert_active", eval_time: 6m}

  - name: rejects count as a share of the input, also when nothing at all can be read
    interval: 1m
    input_series:
      - {series: 'streamguard_rejected_total{instance="few",reason="malformed"}', values: 0+1x10}
      - {series: 'streamguard_measurements_total{instance="few"}', values: 0+1000x10}
      - {series: 'streamguard_rejected_total{instance="all",reason="malformed"}', values: 0+5x10}
      - {series: 'streamguard_measurements_total{instance="all"}', values: 0+0x10}
    alert_rule_test:
      - {alertname: StreamguardRejectingInput, eval_time: 0m}
      - alertname: StreamguardRejectingInput
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: all, severity: warning}
            exp_annotations:
              summary: all cannot read 100% of its input
              runbook: docs/runbook.md#streamguardrejectinginput

  - name: both caps on series
    interval: 1m
    input_series:
      - {series: 'streamguard_evicted_series_total{instance="w"}', values: 0 0 7+0x70}
      - {series: 'streamguard_overflow_series{instance="w"}', values: 0 0 12}
    alert_rule_test:
      - {alertname: StreamguardEvictingSeries, eval_time: 1m}
      - alertname: StreamguardEvictingSeries
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: w, severity: warning}
            exp_annotations:
              summary: w is forgetting series to stay under its cap
              runbook: docs/runbook.md#streamguardevictingseries
      - {alertname: StreamguardEvictingSeries, eval_time: 65m}
      - {alertname: StreamguardGaugesCapped, eval_time: 1m}
      - alertname: StreamguardGaugesCapped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: w, severity: info}
            exp_annotations:
              summary: w exports no gauges for 12 series
              runbook: docs/runbook.md#streamguardgaugescapped

  - name: lag that grows alerts, while lag that drains, is small or is brief does not
    interval: 1m
    input_series:
      - {series: 'streamguard_consumer_lag{instance="w",topic="grows",partition="0"}', values: 6000+100x10}
      - {series: 'streamguard_consumer_lag{instance="w",topic="grows",partition="1"}', values: 6000+100x10}
      - {series: 'streamguard_consumer_lag{instance="w",topic="drains",partition="0"}', values: 900000-1000x10}
      - {series: 'streamguard_consumer_lag{instance="w",topic="small",partition="0"}', values: 10+10x10}
      - {series: 'streamguard_consumer_lag{instance="w",topic="brief",partition="0"}', values: 0+0x9 90000}
      - {series: 'streamguard_backlog_seconds{instance="w"}', values: 0+60x11}
    alert_rule_test:
      - {alertname: StreamguardConsumerLag, eval_time: 4m}
      - alertname: StreamguardConsumerLag
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: w, topic: grows, severity: warning}
            exp_annotations: {summary: w is falling behind on grows, runbook: docs/runbook.md#streamguardconsumerlag}
      - {alertname: StreamguardBehind, eval_time: 10m}
      - alertname: StreamguardBehind
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: w, severity: warning}
            exp_annotations: {summary: w has not caught up for 11m 0s, runbook: docs/runbook.md#streamguardbehind}

  - name: an offset reset alerts for an hour, even if it came before the first scrape
    interval: 1m
    input_series:
      - {series: 'streamguard_offset_resets_total{instance="w"}', values: 1+0x70 2}
      - {series: 'streamguard_start_time_seconds{instance="w"}', values: 0+0x71}
    alert_rule_test:
      - alertname: StreamguardOffsetReset
        eval_time: 0m
        exp_alerts: &reset
          - exp_labels: {instance: w, severity: warning}
            exp_annotations:
              summary: w lost its place in Kafka, and input may have gone unjudged
              runbook: docs/runbook.md#streamguardoffsetreset
      - {alertname: StreamguardOffsetReset, eval_time: 65m}
      - {alertname: StreamguardOffsetReset, eval_time: 71m, exp_alerts: *reset}

  - name: a monitor that stalls, restarts, and then stays down
    interval: 1m
    input_series:
      - {series: 'streamguard_healthy{instance="w"}', values: 1 0 stale}
      - {series: 'up{job="streamguard",instance="w"}', values: 1 1 0 0 1 0 0 0}
      - {series: 'up{job="other",instance="x"}', values: 0+0x7}
    alert_rule_test:
      - {alertname: StreamguardMonitorStalled, eval_time: 0m}
      - alertname: StreamguardMonitorStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: w, severity: critical}
            exp_annotations:
              summary: w is running but makes no progress
              runbook: docs/runbook.md#streamguardmonitorstalled
      - {alertname: StreamguardMonitorAbsent, eval_time: 3m}
      - alertname: StreamguardMonitorAbsent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: streamguard, instance: w, severity: critical}
            exp_annotations:
              summary: w cannot be scraped, so its series are not watched
              runbook: docs/runbook.md#streamguardmonitorabsent

  - name: a monitor that fails soon after each start, until it is mended
    interval: 1m
    input_series:
      - {series: 'streamguard_start_time_seconds{instance="w"}', values: 0 stale 100 stale 200 stale 300 stale 400+0x20}
    alert_rule_test:
      - {alertname: StreamguardMonitorRestarting, eval_time: 7m}
      - alertname: StreamguardMonitorRestarting
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: w, severity: critical}
            exp_annotations:
              summary: w has restarted 4 times in fifteen minutes
              runbook: docs/runbook.md#streamguardmonitorrestarting
      - {alertname: StreamguardMonitorRestarting, eval_time: 16m}

  - name: no monitor at all
    interval: 1m
    alert_rule_test:
      - alertname: StreamguardMonitorAbsent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: streamguard cannot be scraped, so its series are not watched
              runbook: docs/runbook.md#streamguardmonitorabsent

  - name: saving that keeps failing, and a failed report
    interval: 1m
    input_series:
      - {series: 'streamguard_commit_failing{instance="w"}', values: 1 0 1 1 1 0 0 0 0}
      - {series: 'streamguard_snapshot_failing{instance="w"}', values: 0 0 0 0 0 0 1 1 1}
      - {series: 'streamguard_report_failing{instance="w"}', values: 1 0}
    alert_rule_test:
      - {alertname: StreamguardProgressNotSaved, eval_time: 2m}
      - alertname: StreamguardProgressNotSaved
        eval_time: 4m
        exp_alerts: &unsaved
          - exp_labels: {instance: w, severity: warning}
            exp_annotations:
              summary: w cannot save its offsets or its state
              runbook: docs/runbook.md#streamguardprogressnotsaved
      - {alertname: StreamguardProgressNotSaved, eval_time: 8m, exp_alerts: *unsaved}
      - alertname: StreamguardReportFailed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: w, severity: warning}
            exp_annotations:
              summary: w could not write its latest report
              runbook: docs/runbook.md#streamguardreportfailed
      - {alertname: StreamguardReportFailed, eval_time: 1m}

  - name: a receiver that stays down, and settings that were refused
    interval: 1m
    input_series:
      - {series: 'streamguard_notification_failing{instance="w"}', values: 1+0x5 0}
      - {series: 'streamguard_reload_failing{instance="w"}', values: 1 0}
    alert_rule_test:
      - {alertname: StreamguardNotificationsFailing, eval_time: 4m}
      - alertname: StreamguardNotificationsFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: w, severity: warning}
            exp_annotations:
              summary: w cannot reach a receiver of its notifications
              runbook: docs/runbook.md#streamguardnotificationsfailing
      - alertname: StreamguardReloadFailed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: w, severity: warning}
            exp_annotations: {summary: w refused its new settings, runbook: docs/runbook.md#streamguardreloadfailed}
      - {alertname: StreamguardReloadFailed, eval_time: 1m}
