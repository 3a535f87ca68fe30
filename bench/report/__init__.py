"""Tables, figures and regression checks, made from the result CSVs alone."""
