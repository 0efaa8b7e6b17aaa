"""The hub's database: SQLite or PostgreSQL, through SQLAlchemy."""
