"""A machine that lacks the memory or the disk is told so before anything is downloaded."""

from types import SimpleNamespace

import pytest

import kotto
from kotto._providers.local import room
from support.process import write_files

GB = 10**9
MEMINFO = "MemTotal: 16000000 kB\nMemAvailable:   9000000 kB\nSwapFree:       1000000 kB\n"
FREE = 10_240_000_000


@pytest.mark.parametrize(
    ("groups", "limits", "free"),
    [
        (None, {}, FREE),
        ("0::/\n", {"memory.max": "max\n"}, FREE),
        ("0::/\n", {"memory.max": "4000\n"}, 4000),
        ("0::/a/b\n", {"a/b/memory.max": "max\n", "a/memory.max": "3000\n"}, 3000),
        ("4:memory:/docker/1f\n1:cpu:/\n", {"memory/memory.limit_in_bytes": "2000\n"}, 2000),
        ("4:memory:/\n", {"memory/memory.limit_in_bytes": "9223372036854771712\n"}, FREE),
    ],
)
def test_the_lowest_limit_counts(tmp_path, groups, limits, free):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    files |= {"proc/meminfo": MEMINFO} | ({"proc/self/cgroup": groups} if groups else {})
    write_files(tmp_path, files)
    assert room.free_memory(tmp_path) == free


def test_without_proc_the_size_of_the_machine_counts(tmp_path):
    assert GB < room.free_memory(tmp_path) < 10**15


@pytest.fixture
def first_use(monkeypatch, tmp_path):
    """Prepare a model of SmolLM3's size on a machine of a given size, up to its download."""
    pytest.importorskip("mistralrs")
    from kotto._providers.local import first_use

    def prepare(*, memory, disk, downloaded=False):
        def download(name, dry_run=False, **patterns):
            if not dry_run:
                raise SystemExit("downloading")
            part = {"file_size": 3_075_000_000, "will_download": not downloaded}
            return [SimpleNamespace(filename=f"{n}.safetensors", **part) for n in "12"]

        monkeypatch.setattr(first_use.hub, "snapshot_download", download)
        monkeypatch.setattr(first_use.hub.constants, "HF_HUB_CACHE", str(tmp_path / "not/yet"))
        monkeypatch.setattr(room, "free_memory", lambda: memory * GB)
        monkeypatch.setattr(room.shutil, "disk_usage", lambda _: SimpleNamespace(free=disk * GB))
        first_use.prepare("some/model", tmp_path / "models/kept")

    return prepare


@pytest.mark.parametrize(
    ("memory", "disk", "message"),
    [
        (6, 50, r"needs 7\.7 GB of memory, and 6\.0 GB .* use the smaller `local:.*SmolLM2"),
        (3, 50, r"needs 7\.7 GB of memory, and 3\.0 GB .* use a hosted"),
        (16, 7, r"needs 8\.0 GB on the disk of .*, and 7\.0 GB is free.* use the smaller"),
        (16, 1, r"on the disk of .* use a hosted"),
    ],
)
def test_a_small_machine_is_told_what_to_use(first_use, memory, disk, message):
    with pytest.raises(kotto.UsageError, match=message):
        first_use(memory=memory, disk=disk)


@pytest.mark.parametrize(("disk", "downloaded"), [(9, False), (2, True)])
def test_a_machine_with_room_goes_on(first_use, disk, downloaded):
    with pytest.raises(SystemExit, match="downloading"):
        first_use(memory=8, disk=disk, downloaded=downloaded)
