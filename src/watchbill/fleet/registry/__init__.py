"""What is known of models: a catalogue to read, and a corpus of what was measured, in SpacePilot's layout."""
