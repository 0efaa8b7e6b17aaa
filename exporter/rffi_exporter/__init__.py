"""Events as Prometheus metrics and MQTT messages. See docs/monitoring.md."""
