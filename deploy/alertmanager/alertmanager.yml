route:
  receiver: warnings
  group_by: [project] # the collector's own alerts have no project, and form one group
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity = page]
      receiver: pages
      repeat_interval: 4h

inhibit_rules:
  # A page silences the warning about the same rule, and about the mean that the rule pulls down.
  - source_matchers: [alertname = LayerwatchDrift]
    target_matchers: [alertname = LayerwatchDriftWarning]
    equal: [job, project, rule]
  - source_matchers: [alertname = LayerwatchDrift]
    target_matchers: [alertname = LayerwatchDriftWarning, rule = "(mean)"]
    equal: [job, project]
  # A page that is named after the mean covers whichever rules fell with it.
  - source_matchers: [alertname = LayerwatchDrift, rule = "(mean)"]
    target_matchers: [alertname = LayerwatchDriftWarning]
    equal: [job, project]
  # An outage is one page, without its consequences.
  - source_matchers: [alertname =~ "Layerwatch(Collector|Store)Down"]
    target_matchers: [alertname =~ "Layerwatch(DetectorStalled|JobStalled|ScrapeIncomplete|RequestsRefused)"]
    equal: [job]

# These two notify nobody. Replace each with the one of the same name from a file in receivers/.
receivers:
  - name: pages
  - name: warnings
