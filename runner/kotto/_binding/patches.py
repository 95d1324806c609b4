"""Code that is changed in place after it was marked, as `%autoreload` changes it."""

from kotto._binding import cells, manifests
from kotto._errors import ManifestError
from kotto._marks import LOADED, MARKED, NAMESPACES, Mark, innermost, snapshot
from kotto._notebooks import autoreloader, module_files, own_modules, was_autoreloaded

_SEEN: dict[str, float] = {}
"""The times of the modules' files, as `%autoreload` had them when it was last followed."""


def follow_autoreload() -> None:
    """Drop the manifests of the modules that `%autoreload` has patched, or that import those."""
    reloader = autoreloader()
    if reloader is None or reloader.modules_mtimes == _SEEN:
        return
    _SEEN.clear()
    _SEEN.update(reloader.modules_mtimes)
    patched = list(filter(was_autoreloaded, own_modules()))
    files = module_files(patched, {})
    for key, loaded in LOADED.copy().items():
        now = {path: files.get(path, then) for path, then in loaded.files.items()}
        if any(now[path][1] != data for path, (_, data) in loaded.files.items()):
            LOADED[key] = loaded._replace(files=now, values=snapshot(NAMESPACES[key]).values)
            manifests.forget(NAMESPACES[key])
    for namespace in patched:
        if id(namespace) not in LOADED:
            manifests.forget(namespace)
    cells.forget_outdated()


def current_mark(mark: Mark, name: str) -> Mark:
    """Return a function's mark, or raise `ManifestError` if its code is not what was marked."""
    function = innermost(mark.marked)
    code = getattr(function, "__code__", None)
    if code is mark.code:
        return mark
    if not was_autoreloaded(getattr(function, "__globals__", {})):
        raise ManifestError(
            f"`{name}` has been patched in place since it was marked, so the model would read"
            " its old text. Reload its module, or run its cell again."
        )
    # The options are now those in the file, which the manifest has.
    MARKED[id(mark.marked)] = renewed = Mark(mark.marked, code=code)
    return renewed
