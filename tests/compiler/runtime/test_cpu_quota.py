"""The CPU quota, read from imitations of /proc and of the cgroup file systems."""

import pytest

from guardjit.compiler.backend.thread_limits import cpu_quota

V2 = "30 20 0:26 {root} {top}/v\\0402 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "31 20 0:27 / {top}/set rw - cgroup cgroup rw,cpuset\n"
    "32 20 0:28 {root} {top}/v1 rw - cgroup cgroup rw,cpu,cpuacct\n"
)


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "mounts", "root", "files", "cores"),
    [
        ("0::/", V2, "/", {"v 2/cpu.max": "200000 100000\n"}, 2),
        ("0::/", V2, "/", {"v 2/cpu.max": "150000 100000\n"}, 2),
        ("0::/", V2, "/", {"v 2/cpu.max": "1000 100000\n"}, 1),
        ("0::/", V2, "/", {"v 2/cpu.max": "max 100000\n"}, None),
        ("0::/", V2, "/", {"v 2/cpu.max": "5 0"}, None),
        ("0::/a/b", V2, "/", {"v 2/a/cpu.max": "30 10", "v 2/a/b/cpu.max": "80 10"}, 3),
        ("0::/a/b", V2, "/", {"v 2/other/cpu.max": "30 10"}, None),
        ("0::/../outside", V2, "/", {"v 2/cpu.max": "30 10"}, None),
        ("3:cpuset:/x\n2:cpu,cpuacct:/a\n0::/", V1 + V2, "/", version_1("v1/a", "400000\n"), 4),
        ("2:cpu,cpuacct:/a", V1, "/", version_1("v1/a", "-1\n"), None),
        ("2:cpu,cpuacct:/a", V1, "/", version_1("set/a", "100000\n"), None),
        ("2:cpu,cpuacct:/docker/a:1", V1, "/docker/a:1", version_1("v1", "300000\n"), 3),
        ("nonsense", "nonsense", "/", {}, None),
    ],
)
def test_the_tightest_quota_counts(tmp_path, groups, mounts, root, files, cores):
    files = files | {"cgroup": groups, "mountinfo": mounts.format(top=tmp_path, root=root)}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == cores


def test_a_system_without_cgroups_has_no_quota(tmp_path):
    assert cpu_quota(tmp_path) is None
