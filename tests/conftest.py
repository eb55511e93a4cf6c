import hashlib
import os
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings

# numba keeps the old code of a helper edited in another file, so key its cache on all kernels.
_kernels = sorted((Path(__file__).parents[1] / "ssvs_pymc" / "kernels").glob("*.py"))
_digest = hashlib.sha256(b"".join(path.read_bytes() for path in _kernels)).hexdigest()[:16]
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(tempfile.gettempdir()) / f"ssvs-{_digest}"))
os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
