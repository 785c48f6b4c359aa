"""${message}"""

import sqlalchemy as sa
from alembic import op

revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade() -> None:
    # SQLite rebuilds a table to alter it. Give one that has a `key` column `table_kwargs={"sqlite_autoincrement": True}`.
    ${upgrades if upgrades else "pass"}
