"""Reviewing a scan: the server, the page, the ranking and search."""
