# In Kubernetes, this takes the place of the scrape job in prometheus.yml.
scrape_configs:
  - job_name: layerwatch
    authorization:
      credentials_file: /run/secrets/prometheus-token
    dns_sd_configs:
      - names: [layerwatch-pods.layerwatch.svc.cluster.local]
        type: A
        port: 4318
