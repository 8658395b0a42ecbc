"""The parts of `layerwatch demo`."""
