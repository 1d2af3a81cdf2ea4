"""The forecast model, its parts and its band."""
