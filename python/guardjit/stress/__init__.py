"""The stress tests, which `python -m guardjit stress` runs. They need no test library."""
