"""Still pictures and masks."""
