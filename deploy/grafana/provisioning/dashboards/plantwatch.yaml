apiVersion: 1
providers:
  - name: plantwatch
    type: file
    options: {path: /etc/grafana/dashboards}
