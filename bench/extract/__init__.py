"""Images to features, by pretrained models."""
