"""The script that the other interpreter runs. It loads this package, not the packages installed beside it.

Its arguments are the `__init__.py` files of the few packages that it may borrow where it has none of its own.
Old Pythons can parse it, so that they can say why they stop.
"""

import sys


def main():  # type: ignore[no-untyped-def]
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("Python 3.10 or newer is needed, and this is " + sys.version.split()[0] + ".")
    import importlib.util
    from pathlib import Path
    from types import SimpleNamespace

    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    borrowed = {Path(file).parent.name: file for file in sys.argv[1:]}
    del sys.argv[1:]

    def find_spec(name, *_):  # type: ignore[no-untyped-def]
        return importlib.util.spec_from_file_location(name, borrowed[name]) if name in borrowed else None

    sys.meta_path.append(SimpleNamespace(find_spec=find_spec))
    spec = importlib.util.spec_from_file_location("pytest_memorybench", here.parent.parent / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("pytest_memorybench.hosting.isolated.child").serve()


if __name__ == "__main__":
    main()  # type: ignore[no-untyped-call]
