"""Raw text readers, corpus preparation, concordance search and word sketches."""
