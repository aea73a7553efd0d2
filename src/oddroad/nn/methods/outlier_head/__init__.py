"""The method of `default`, `medium` and `fast`: small heads on frozen DINOv2 tokens."""
