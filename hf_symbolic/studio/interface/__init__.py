"""The studio's page: its inputs and what it shows."""
