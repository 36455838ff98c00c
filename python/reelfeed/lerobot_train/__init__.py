"""`python -m reelfeed.lerobot_train` is `lerobot-train`, with its data loaded by reelfeed."""
