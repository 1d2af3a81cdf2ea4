"""What the assets work with: the project folder, its warehouse, file history and compute."""
