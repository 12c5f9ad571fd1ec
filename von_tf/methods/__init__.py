"""What is trained: each method owns its discriminators and optimisers, and states its losses."""
