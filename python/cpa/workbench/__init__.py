"""`cpa label`: the server, the page, and the model that suggests labels."""
