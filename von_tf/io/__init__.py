"""Reading and writing image, mesh and volume files."""
