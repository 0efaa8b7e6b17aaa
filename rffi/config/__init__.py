"""The one TOML file that configures a receiver, its adapter and its exporter. See docs/reference/configuration.md."""
