"""From a recipe's sources to batches: crops, their cache, and the frames that are held out."""
