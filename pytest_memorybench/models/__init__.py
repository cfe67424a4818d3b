"""Chat models and embedders, with their cache, retries and spending."""
