# A whole Prometheus configuration. To join an existing one, copy the two entries into it.
rule_files:
  - rffi-alerts.yml

scrape_configs:
  - job_name: rffi
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9776"]  # one for each exporter: its [exporter] listen
