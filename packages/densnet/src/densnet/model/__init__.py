"""A trained model: loading it, checking what it covers, and predicting with it."""
