"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("hub", Column("id", Text, primary_key=True), Column("totals", Text))
    op.create_table(
        "receivers",
        Column("name", Text, primary_key=True),
        Column("run", Text),
        Column("model", Text),
        Column("up_until_s", Double),
        Column("received", BigInteger),
        Column("lost", BigInteger),
        Column("repeated", BigInteger),
        Column("report", Text),
        Column("sequences", Text),
    )
    op.create_table(
        "tracks",
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("receiver", Text),
        Column("track", Text),
        Column("known", Boolean),
        Column("emitter", Text),
        Column("time_s", Double),
        Column("present", Boolean),
        Column("snr_db", Double),
        Column("frequency_offset_hz", Double),
        Column("retired", Boolean),
        Column("presence", Text),
        Index("tracks_by_emitter", "emitter"),
    )
    op.create_table("emitters", Column("name", Text, primary_key=True), Column("bursts", BigInteger))
    op.create_table(
        "visits",
        Column("track_id", BigInteger, primary_key=True),
        Column("arrived_s", Double, primary_key=True),
        Column("time_s", Double),
        Column("receiver", Text),
        Column("track", Text),
        Column("known", Boolean),
        Column("emitter", Text),
        Column("bursts", BigInteger),
        Column("snr_db", Double),
        Column("frequency_offset_hz", Double),
        Column("ended", Text),
        Index("visits_by_time", "time_s"),
        Index("visits_by_emitter", "emitter", "time_s"),
        Index("visits_by_receiver", "receiver", "time_s"),
    )
    op.create_table(
        "signals",
        Column("track_id", BigInteger, primary_key=True),
        Column("step_s", Integer, primary_key=True),
        Column("time_s", Double, primary_key=True),
        Column("snr_db", Double),
        Column("frequency_offset_hz", Double),
        Index("signals_by_age", "step_s", "time_s"),
    )
    op.create_table(
        "mismatches",
        Column("track_id", BigInteger, primary_key=True),
        Column("time_s", Double, primary_key=True),
        Column("claimed", Text, primary_key=True),
        Column("receiver", Text),
        Column("track", Text),
        Column("known", Boolean),
        Column("emitter", Text),
        Column("snr_db", Double),
        Column("frequency_offset_hz", Double),
        Index("mismatches_by_time", "time_s"),
        Index("mismatches_by_emitter", "emitter", "time_s"),
        Index("mismatches_by_claim", "claimed", "time_s"),
    )
    op.create_table(
        "models",
        Column("receiver", Text, primary_key=True),
        Column("time_s", Double, primary_key=True),
        Column("model", Text),
        Column("previous", Text),
        Index("models_by_time", "time_s"),
    )
