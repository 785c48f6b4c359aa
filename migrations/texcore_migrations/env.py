"""Runs migrations on the connection that the caller has opened and locked."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes.get("schema"),
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
