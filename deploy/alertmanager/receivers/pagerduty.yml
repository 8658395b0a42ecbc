# The file holds the integration key of a service that uses Events API v2.
receivers:
  - name: pages
    pagerduty_configs:
      - routing_key_file: /run/secrets/pagerduty-key
        severity: critical
        description: '{{ range $i, $alert := .Alerts.Firing }}{{ if $i }}; {{ end }}{{ $alert.Annotations.summary }}{{ end }}'
        links:
          - text: Evidence
            href: '{{ with .Alerts.Firing }}{{ (index . 0).Annotations.link }}{{ end }}'
          - text: Runbook
            href: '{{ with .Alerts.Firing }}{{ (index . 0).Annotations.runbook_url }}{{ end }}'
