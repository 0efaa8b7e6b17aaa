"""Installing the services, and checking a machine for them. See docs/tasks/service.md."""
