"""The installed units under a systemd of their own.

It gets a cgroup, mounts, process ids and a network of its own, and sees no unit but ours, so the machine's
services are left alone. The services run as `nobody`, since the test creates no user.
"""

import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest

from rffi.deployment.install import carry_out, plan_install
from rffi.deployment.instances import obstacle
from services import ROOT, eventually

MANAGER = Path("/lib/systemd/systemd")
UNSHARE = "unshare --cgroup --mount --pid --net --fork --kill-child --mount-proc"
# The test's folder appears as /run/lab, because the sandbox hides /tmp. A user's manager has %E and %S at one place.
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin:/usr/sbin:/sbin",
    "HOME": "/run/lab",
    "XDG_RUNTIME_DIR": "/run",  # as root, it looks for its own files in /run/systemd
    "XDG_CONFIG_HOME": "/run/lab/etc",
    "XDG_STATE_HOME": "/run/lab/etc",
    "XDG_CACHE_HOME": "/run/lab/cache",
    "SYSTEMD_UNIT_PATH": "/run/lab/etc/systemd/system",
    "SYSTEMD_GENERATOR_PATH": "/run/none",
    "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": "/run/none",
    "SYSTEMD_LOG_TARGET": "console",
}
BOOT = f"""
set -e
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs -o mode=755 none /run
mkdir -p /run/lab /run/systemd/system
mount --bind "$1" /run/lab
mount -t tmpfs none /tmp
mount -t tmpfs none /var/tmp
[ ! -e /dev/console ] || mount --bind /dev/null /dev/console  # or it would write to the machine's own
# As `ip link set lo up`, which may not be installed.
"$2" -c 'import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))'
umask 0  # for the manager's socket, which `nobody` must be able to notify
{MANAGER} --user &  # never as process 1, which it would take for the boot of a machine
wait
"""
OVERRIDES = """
[Service]
User=nobody
Group={group}
RestartSec=1
StandardOutput=append:/run/lab/%p.log
StandardError=inherit
"""
SCRAPE = "import urllib.request as u; print(u.urlopen('http://127.0.0.1:9776/metrics').read().decode())"


class Manager:
    def __init__(self, folder, pid):
        self.folder, self._pid = folder, pid

    def run(self, *line):
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--pid", "--net", "--cgroup"]
        return subprocess.run([*enter, *line], env=ENVIRONMENT, capture_output=True, text=True, timeout=120)

    def systemctl(self, *arguments):
        return self.run("systemctl", "--user", *arguments).stdout.strip()

    def show(self, service, name):
        return self.systemctl("show", "--value", "-p", name, f"rffi-{service}@roof.service")

    def log(self, service):
        return (self.folder / f"rffi-{service}.log").read_text()


@pytest.fixture
def cgroup():
    if os.geteuid() or not MANAGER.exists() or subprocess.run(f"{UNSHARE} true", shell=True).returncode:
        pytest.skip("a private systemd needs root, systemd and the right to make namespaces")
    if why := obstacle(Path(sys.executable)) or obstacle(ROOT):
        pytest.skip(f"this checkout cannot run as a service: {why}")
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    try:
        unified = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
        own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()
        child = Path(tempfile.mkdtemp(prefix="rffi-test-", dir=unified + own))
    except (StopIteration, OSError):
        pytest.skip("a private systemd needs a writable cgroup2 hierarchy")
    child.chmod(0o755)
    yield child
    eventually(lambda: "populated 0" in (child / "cgroup.events").read_text(), "the private systemd to end")
    for folder, _, _ in os.walk(child, topdown=False):
        Path(folder).rmdir()


@pytest.fixture
def manager(cgroup, processes, ism, tmp_path):
    carry_out(plan_install("roof", tmp_path, ism.model_path))
    units = tmp_path / "etc/systemd/system"
    for target in ("default", "basic"):
        (units / f"{target}.target").write_text("[Unit]\n")
    (units / "service.d").mkdir()
    (units / "service.d/test.conf").write_text(OVERRIDES.format(group=pwd.getpwnam("nobody").pw_gid))
    for suffix in (".sigmf-meta", ".sigmf-data"):
        (tmp_path / f"etc/rffi/air{suffix}").write_bytes(ism.air.with_suffix(suffix).read_bytes())
    tmp_path.chmod(0o755)
    variables = [f"{name}={value}" for name, value in ENVIRONMENT.items()]
    join = f'echo $$ >{cgroup}/cgroup.procs && exec "$@"'
    boot = "env", "-i", *variables, *UNSHARE.split(), "sh", "-c", BOOT, "sh", tmp_path, sys.executable
    outer = processes.start("systemd", "sh", "-c", join, "sh", *boot)
    members = cgroup / "init.scope/cgroup.procs"
    inside = eventually(lambda: set(map(int, members.read_text().split())) - {outer.pid}, "its cgroup")
    manager = Manager(tmp_path, min(inside))
    eventually(lambda: manager.systemctl("is-active", "default.target") == "active", "the private systemd")
    yield manager
    print(manager.systemctl("status", "--all", "--no-pager", "rffi*"))  # shown if the test fails
    print(processes.err("systemd"), *(path.read_text() for path in tmp_path.glob("*.log")))


def configure(manager, speed):
    radio = {"kind": "emulated", "path": "air.sigmf-meta", "speed": speed}
    settings = {"state_dir": "roof", "model": {"path": "roof.rffi"}, "radio": radio, "adapter": {"min_new_bursts": 20}}
    (manager.folder / "etc/rffi/roof.toml").write_bytes(msgspec.toml.encode(settings))


def test_stalled_radio_is_restarted_and_all_services_work_in_their_sandbox(manager):
    configure(manager, speed=1e-9)  # so slow that the source never comes back from its first wait
    manager.systemctl("start", "--no-block", "rffi@roof.target")
    eventually(lambda: (manager.folder / "etc/rffi/roof/sockets/receiver").exists(), "the receiver to start")
    configure(manager, speed=5)
    eventually(lambda: "tx0 arrived" in manager.log("receiver"), "decisions after the restart")
    assert "The radio has stalled" in manager.log("receiver") and manager.show("receiver", "NRestarts") != "0"
    eventually(lambda: manager.systemctl("is-active", "rffi@roof.target") == "active", "all three to be ready")
    assert list((manager.folder / "cache/rffi/roof").rglob("*.nbc"))

    def rounds():
        lines = manager.run(sys.executable, "-c", SCRAPE).stdout.splitlines()
        return [line for line in lines if line.startswith("rffi_adapter_rounds_total") and not line.endswith(" 0.0")]

    assert "failed" not in str(eventually(rounds, "a round of adaptation"))
    for service in ("receiver", "adapter", "exporter"):
        process = f"/proc/{manager.show(service, 'MainPID')}"
        status = manager.run("cat", f"{process}/status").stdout
        for line in ("NoNewPrivs:\t1", "Seccomp:\t2", "CapBnd:\t0000000000000000", "Uid:\t65534"):
            assert line in status
        mounts = {line.split()[4]: line for line in manager.run("cat", f"{process}/mountinfo").stdout.splitlines()}
        assert " ro," in mounts["/"] and "inaccessible" in mounts["/home"] and "systemd-private" in mounts["/tmp"]
        assert manager.show(service, "WatchdogTimestampMonotonic") != "0"

    (manager.folder / "etc/rffi-hub.toml").write_text('receivers = ["rffi/roof.toml"]')
    manager.systemctl("start", "rffi-hub.service")
    page = SCRAPE.replace("9776/metrics", "9775/")
    eventually(lambda: "<bdi>tx0" in manager.run(sys.executable, "-c", page).stdout, "the hub's page")

    manager.systemctl("stop", "rffi@roof.target", "rffi-hub.service")
    assert manager.systemctl("show", "--value", "-p", "Result", "rffi-hub.service") == "success"
    for service in ("receiver", "adapter", "exporter"):
        eventually(lambda: manager.show(service, "ActiveState") in ("inactive", "failed"), service)  # noqa: B023
        assert manager.show(service, "Result") == "success" and "Traceback" not in manager.log(service)


def test_frozen_receiver_is_restarted_by_the_watchdog(manager):
    configure(manager, speed=1)
    with (manager.folder / "etc/systemd/system/service.d/test.conf").open("a") as overrides:
        overrides.write("WatchdogSec=3\n")
    manager.systemctl("daemon-reload")
    manager.systemctl("start", "rffi-receiver@roof.service")
    frozen = eventually(lambda: int(manager.show("receiver", "MainPID")), "the receiver")
    manager.run("sh", "-c", f"kill -STOP {frozen}")
    eventually(lambda: manager.show("receiver", "NRestarts") != "0", "the restart")
    eventually(lambda: manager.show("receiver", "ActiveState") == "active", "samples to flow again")
    assert int(manager.show("receiver", "MainPID")) != frozen
