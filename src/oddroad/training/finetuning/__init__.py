"""Teaching a trained model a user's own anomalies, from nothing but their frames."""
