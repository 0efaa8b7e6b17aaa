"""Installing the services, and checking a machine for them. See docs/service.md."""
