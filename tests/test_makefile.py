import shutil
import subprocess
import sys

from conftest import ROOT

OURS = (ROOT / ".python-version").read_text().strip()


def make_venv(folder, version):
    shutil.copy(ROOT / "Makefile", folder)
    (folder / ".python-version").write_text(f"{version}\n")
    command = ["make", "--no-print-directory", "venv", f"PYTHON={sys.executable}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def foreign_venv(folder):
    (folder / ".venv/bin").mkdir(parents=True)
    (folder / ".venv/bin/python").symlink_to(shutil.which("true"))
    (config := folder / ".venv/pyvenv.cfg").write_text("version = 3.11.7\n")
    return config


def test_venv_of_another_python_is_replaced_and_one_of_ours_is_kept(tmp_path):
    config = foreign_venv(tmp_path)
    assert make_venv(tmp_path, OURS).returncode == 0
    assert f"version = {OURS}." in config.read_text()
    (tmp_path / ".venv/mark").touch()
    assert make_venv(tmp_path, OURS).returncode == 0 and (tmp_path / ".venv/mark").exists()


def test_missing_python_gets_one_line_and_the_venv_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    config = foreign_venv(tmp_path)
    done = make_venv(tmp_path, "3.99")
    [line] = (done.stdout + done.stderr).splitlines()
    assert done.returncode and "needs Python 3.99" in line and config.exists()
