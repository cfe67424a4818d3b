"""The script that the other interpreter runs. It loads this package alone, not the packages installed beside it.

Old Pythons can parse it, so that they can say why they stop.
"""

import sys


def main():  # type: ignore[no-untyped-def]
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("Python 3.10 or newer is needed, and this is " + sys.version.split()[0] + ".")
    import importlib.util
    from pathlib import Path

    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("pytest_memorybench", here.parent.parent / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("pytest_memorybench.runs.isolated.child").serve()


if __name__ == "__main__":
    main()  # type: ignore[no-untyped-call]
