"""Images to features and texts to embeddings, by pretrained models."""
