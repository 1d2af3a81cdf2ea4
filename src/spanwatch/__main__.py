"""`python -m spanwatch`."""

from spanwatch.cli.main import start

start()
