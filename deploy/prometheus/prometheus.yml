global:
  # Keep both well under streamguard's --alert-hold, so that a brief incident is seen.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: streamguard
    static_configs:
      - targets: [streamguard:9464]
