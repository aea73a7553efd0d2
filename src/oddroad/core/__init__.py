"""What every other room shares: results, objects, labels, errors and files."""
