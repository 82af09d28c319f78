"""The page that `inspect` writes: its tables, and the images and recordings that it shows."""
