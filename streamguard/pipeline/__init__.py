"""The loop that takes batches from a source, through the engine, to what users receive."""
