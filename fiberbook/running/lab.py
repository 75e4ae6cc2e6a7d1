"""Copy the book into a reader's folder, and hand this process over to JupyterLab there."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import nbformat
from jupyter_core.paths import jupyter_config_dir, jupyter_data_dir
from nbformat.sign import NotebookNotary

from fiberbook.running.book import Book, notebook_text, read_notebook
from fiberbook.running.for_lab import LabPages
from fiberbook.storage import write_atomically

# Cells that are laid out late miss a Run All, and their text never gets its numbers.
_EVERY_CELL_AT_ONCE = {"@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"}}


def copy_book(book: Book, folder: Path) -> tuple[int, int]:
    """Add the files that ``folder`` lacks. Return how many were added, and how many kept."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file: name a folder for the book.")
    if folder == book.root or any(folder.is_relative_to(book.root / p) for p in ("book", "docs")):
        raise ValueError(f"{folder} holds the book's sources: name another folder for your copy.")
    pages = LabPages(book)
    sources = [path for path in book.files() if path.parent != book.root]
    copies = {source: folder / source.relative_to(book.root) for source in sources}
    missing = {source: copy for source, copy in copies.items() if not os.path.lexists(copy)}
    # The signing key lies there, and not every version of nbformat makes the folder.
    Path(jupyter_data_dir()).mkdir(mode=0o700, parents=True, exist_ok=True)
    notary = NotebookNotary()
    for source, copy in missing.items():
        if source.suffix == ".ipynb":
            text = notebook_text(pages.notebook(read_notebook(source), source))
            notary.sign(nbformat.reads(text, 4))  # or the book's own sliders would not be trusted
            write_atomically(copy, text)
        elif source.suffix == ".md":
            write_atomically(copy, pages.markdown(source.read_text("utf-8"), source))
        else:
            write_atomically(copy, source.read_bytes())
    return len(missing), len(copies) - len(missing)


def open_lab(book: Book, folder: Path, options: Sequence[str]) -> NoReturn:
    """Jupyter's personal settings stay out: they may name another Python, or drop the token."""
    own = folder / ".fiberbook"
    command = [sys.executable, "-Pm", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = {"argv": command, "display_name": "Python 3 (fiberbook)", "language": "python"}
    write_atomically(own / "kernels" / "python3" / "kernel.json", json.dumps(kernel))
    defaults = own / "labconfig" / "default_setting_overrides.json"
    write_atomically(defaults, json.dumps(_EVERY_CELL_AT_ONCE))

    environment = book.kernel_environment()
    appearance = Path(jupyter_config_dir()) / "lab" / "user-settings"
    environment.setdefault("JUPYTERLAB_SETTINGS_DIR", str(appearance))
    environment.update(JUPYTER_PATH=str(own), JUPYTER_CONFIG_DIR=str(own))
    environment.pop("JUPYTER_CONFIG_PATH", None)
    server = ["--ip=127.0.0.1", "--allow-root", f"--ServerApp.root_dir={folder}"]
    # The search for language servers runs npm, which leaves a log in the home folder.
    server.append("--LanguageServerManager.autodetect=False")
    hand_over([sys.executable, "-Pm", "jupyterlab", *server, *options], environment)


def hand_over(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Let ``command`` take this process's place: its terminal, Ctrl-C and exit status."""
    if sys.platform != "win32":
        os.execve(command[0], list(command), environment)
    # Windows only imitates exec: it can crash, and it splits a path at its spaces.
    server = subprocess.Popen(command, env=environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server gets Ctrl-C from the console.
    sys.exit(server.wait())
