route:
  # Everything is on record, and by default wakes nobody.
  receiver: tickets
  # All that goes wrong at one site is one notification. A series' tags are labels, so any tag can stand here.
  group_by: [job, site]
  # Keep both well under streamguard's --alert-hold: an alert that clears sooner is never sent.
  group_wait: 30s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    # Choose the series that may wake someone: by a tag that the sensor sends...
    - receiver: pager
      matchers: ['page="true"']
    # ...or by name, site, severity or kind.
    - receiver: pager
      matchers: ['measurement=~"freezer_.*"', 'severity="critical"']
    # While one of these fires, the chosen series are not being watched either.
    - receiver: pager
      matchers: ['alertname=~"Streamguard(MonitorAbsent|MonitorStalled|MonitorRestarting|InputStopped)"']

inhibit_rules:
  - source_matchers: ['alertname="StreamguardMonitorStalled"']
    target_matchers: ['alertname=~"Streamguard(ConsumerLag|Behind|ProgressNotSaved)"']
    equal: [job, instance]
  - source_matchers: ['alertname="StreamguardConsumerLag"']
    target_matchers: ['alertname="StreamguardBehind"']
    equal: [job, instance]

# Until a receiver is given somewhere to send, its alerts show only on Alertmanager's own page. For example:
#   webhook_configs: [{url: "https://pager.example.com/hook", send_resolved: true}]
receivers:
  - name: tickets
  - name: pager
