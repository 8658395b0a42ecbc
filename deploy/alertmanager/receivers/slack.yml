# Each file holds the address of an incoming webhook, which decides the channel.
receivers:
  - name: pages
    slack_configs:
      - &message
        api_url_file: /run/secrets/slack-pages-url
        send_resolved: true
        title: 'Layerwatch: {{ len .Alerts.Firing }} firing, {{ len .Alerts.Resolved }} resolved'
        title_link: '{{ (index .Alerts 0).Annotations.link }}'
        fallback: 'Layerwatch: {{ len .Alerts.Firing }} firing, {{ len .Alerts.Resolved }} resolved'
        # Escaped, so that a project named <!channel> notifies nobody.
        text: |-
          {{ range .Alerts -}}
          {{ if eq .Status "resolved" }}Resolved: {{ end -}}
          {{ .Annotations.summary | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}
          <{{ .Annotations.link }}|Evidence> · <{{ .Annotations.runbook_url }}|Runbook>
          {{ end }}
  - name: warnings
    slack_configs:
      - <<: *message
        api_url_file: /run/secrets/slack-warnings-url
