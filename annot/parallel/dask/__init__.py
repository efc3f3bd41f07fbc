"""The executor on a Dask cluster, and the scheduler and worker processes that it uses."""
