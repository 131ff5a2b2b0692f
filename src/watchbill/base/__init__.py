"""What two or more parts need. Nothing here imports a part."""
