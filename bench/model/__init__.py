"""A method with its scalers: training it once, predicting, saving."""
