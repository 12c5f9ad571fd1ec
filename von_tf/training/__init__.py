"""The one training loop: distribution, schedules, checkpoints and logging."""
