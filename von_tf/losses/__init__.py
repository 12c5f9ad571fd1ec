"""Loss terms. Each gives one value per sample, so no balance depends on the batch size."""
