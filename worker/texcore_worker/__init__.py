"""Runs jobs, under Celery or as the child of the embedded service."""
