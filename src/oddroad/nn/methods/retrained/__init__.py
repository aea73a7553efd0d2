"""Rivals that train the segmenter's head again, so that its doubt says more. z are its logits and p their softmax."""
