receivers:
  - name: pages
    webhook_configs:
      - url: https://hooks.example.com/pages
  - name: warnings
    webhook_configs:
      - url: https://hooks.example.com/warnings
