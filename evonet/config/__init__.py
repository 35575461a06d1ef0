"""Option groups. No module here imports anything heavy, because `evonet --help` loads them."""
