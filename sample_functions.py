"""Adds usample's commands to GDB: `source sample_functions.py`, then `help urecord`.

This file runs in the namespace that all GDB scripts share, so it leaves no name behind.
"""


def _load_usample() -> None:
    import gc
    import importlib.util
    import sys
    from pathlib import Path

    import gdb

    def load_package(name: str, folder: Path, is_lazy: bool = False) -> None:
        # By path, so that nothing else in the folder can be imported by another script.
        spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
        assert spec is not None and spec.loader is not None
        if is_lazy:
            spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise

    if "usample_gdb" in sys.modules:
        return
    if not hasattr(gdb.events, "gdb_exiting") or sys.version_info < (3, 8):
        print("usample needs GDB 12 or later, with Python 3.8 or later.", file=sys.stderr)
        return

    # If another script sources this one, `__file__` is that script's.
    here = Path(load_package.__code__.co_filename).resolve().parent
    prefix = here / "build" if (here / "setup.mk").exists() else here.parent.parent
    packages = prefix / "lib" / "usample" / "python"
    if not (packages / "usample" / "_native.abi3.so").exists():
        print(f"usample is not built yet: run `make -f setup.mk` in {here}", file=sys.stderr)
        return
    was_collecting = gc.isenabled()
    gc.disable()  # Importing makes no garbage.
    try:
        for name in ("flamegraph", "usample"):
            if name not in sys.modules:
                load_package(name, packages / name, is_lazy=name == "flamegraph")
        load_package("usample_gdb", packages / "commands")
    finally:
        if was_collecting:
            gc.enable()


_load_usample()
del _load_usample
