"""soccer-trt beside its peers. `python bench.py NAME` runs any module here that has a `main`."""
