import subprocess
import sys

from varselect.runtime import caches

SOURCES = {
    "__init__": "",
    "sizes": "FACTOR = 2",
    "inner": "from varselect.runtime.native import kernel\n@kernel\ndef inner(x): return x + 1",
    "outer": """from anywhere import sizes
from anywhere.inner import (
    inner,
)
from varselect.runtime.native import kernel
@kernel
def outer(x): return sizes.FACTOR * inner(x) + 100""",
    "unrelated": "LIMIT = 1",
}


def test_editing_a_kernel_or_what_it_uses_renews_its_machine_code(tmp_path):
    def run():
        code = "import sys, anywhere.unrelated, anywhere.outer as m; print(m.outer(4))"
        command = [sys.executable, "-Bc", f"{code}; print('numba' in sys.modules)"]
        result, has_compiled = subprocess.check_output(command, cwd=tmp_path, text=True).split()
        return int(result), has_compiled == "True"

    def edit(name, old="", new=""):
        (tmp_path / f"anywhere/{name}.py").write_text(SOURCES[name].replace(old, new))

    (tmp_path / "anywhere").mkdir()
    for name in SOURCES:
        edit(name)
    assert run() == (110, True)
    edit("unrelated", "1", "2")
    assert run() == (110, False)
    edit("outer", "100", "200")
    assert run() == (210, True)
    edit("inner", "+ 1", "+ 2")
    assert run() == (212, True)
    edit("sizes", "2", "3")
    assert run() == (218, True)


def test_damaged_cache_entry_is_made_again(monkeypatch, tmp_path):
    monkeypatch.setenv("VARSELECT_CACHE", str(tmp_path))
    assert caches.cached("entry", lambda: b"first") == caches.cached("entry", lambda: b"second")
    [path] = tmp_path.rglob("entry")
    path.write_bytes(path.read_bytes()[:-1])
    assert caches.cached("entry", lambda: b"third") == b"third"
