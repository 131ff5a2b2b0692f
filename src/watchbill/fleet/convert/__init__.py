"""From a hub's safetensors to one GGUF file, with NumPy alone and in a few megabytes at a time."""
