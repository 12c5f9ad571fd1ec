"""What data sets, checkpoints and models hold on disk, and how older ones are migrated."""
