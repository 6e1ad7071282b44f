"""The passes from a captured graph to a plan, one a file. backend/pipeline.py orders them."""
