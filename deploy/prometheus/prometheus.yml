global:
  scrape_interval: 15s
  evaluation_interval: 15s
  external_labels:
    # Where people reach the collector's pages. Every link in an alert starts with it.
    # Prometheus 2 fills it in with --enable-feature=expand-external-labels; Prometheus 3 always does.
    layerwatch_url: ${LAYERWATCH_PUBLIC_URL}

rule_files:
  - rules.yml

scrape_configs:
  # One job for all the collectors that share a store. The rules expect its name to start with layerwatch.
  - job_name: layerwatch
    authorization:
      credentials_file: /run/secrets/prometheus-token # the read scope, for project "*"
    static_configs:
      - targets: [layerwatch:4318]

alerting:
  alert_relabel_configs:
    - action: labeldrop
      regex: layerwatch_url|metric
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]
