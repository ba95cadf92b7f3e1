apiVersion: 1
providers:
  - name: streamguard
    folder: streamguard
    type: file
    options:
      path: /etc/grafana/dashboards
