"""`suites` has the workloads that `harness` measures, and `costs` times single mechanisms."""
