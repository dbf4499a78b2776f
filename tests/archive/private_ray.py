"""A real Ray with two CPUs, in a network namespace that has only loopback. Prints its address, and ends with stdin."""

import os
import sys
from pathlib import Path

os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")  # The second binds to loopback.
# Without this file, Ray asks the clouds' metadata services where it is, even with reporting and the dashboard off.
(Path.home() / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")

import ray  # noqa: E402

# `ray start` would report that reporting is off. This does not.
cluster = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=80 << 20, _temp_dir=sys.argv[1])
print(cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
