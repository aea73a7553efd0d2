"""Reviewing a scan: matching verdicts to events, lookalikes, what verdicts teach, and the server."""
