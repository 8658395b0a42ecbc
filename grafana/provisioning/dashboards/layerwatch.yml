apiVersion: 1
providers:
  - name: layerwatch
    folder: Layerwatch
    type: file
    options:
      path: /etc/grafana/layerwatch-dashboards
