"""What follows from a scan and its verdicts: `accepted/`, and sets for other tools."""
