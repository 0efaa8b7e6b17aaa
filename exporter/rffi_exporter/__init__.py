"""Events as Prometheus metrics and MQTT messages. See docs/tasks/monitoring.md."""
