"""The image under crun, with what packaging/kubernetes/daemonset.yaml grants and nothing more."""

import contextlib
import json
import os
import pathlib

import pytest
import yaml

from guest import FIXED_ADDRESSES, Guest
from harness import ROOT, Profile, build, run, total
from installed import STORE, eventually
from kubelet import Pod
from recording import RING_WAS_FULL, kernel_frames

IMAGE = pathlib.Path(os.environ.get("IMAGE", "no-image-given-in-IMAGE"))
MANIFEST = ROOT / "packaging/kubernetes/daemonset.yaml"
FOREVER_MS = 1000000
# An ordinary pod, whose user is not root. It spends its time in main > work > the kernel.
WORKLOAD = f"""
containers:
  - name: reader
    args: ["{FOREVER_MS}", /dev/zero]
    resources: {{limits: {{cpu: "1", memory: 64Mi}}}}
    securityContext:
      runAsUser: 1000
      runAsGroup: 1000
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {{drop: [ALL]}}
      seccompProfile: {{type: RuntimeDefault}}
"""


def pod_spec():
    return yaml.safe_load(MANIFEST.read_text())["spec"]["template"]["spec"]


def capabilities(spec):
    return spec["containers"][0]["securityContext"]["capabilities"]["add"]


class Node:
    def __init__(self, guest, directory):
        self.guest = guest
        run("tar", "-xf", IMAGE, "-C", directory)
        image = f"{directory}:{pod_spec()['containers'][0]['image']}"
        run("umoci", "unpack", "--rootless", "--image", image, directory / "bundle")
        run("tar", "-C", "bundle/rootfs", "--owner=0", "-cf", "cairn.tar", ".", cwd=directory)
        guest.copy_in(directory / "cairn.tar", "/tmp/cairn.tar")
        guest.run("mkdir -p /images/cairn /images/load; tar -C /images/cairn -xf /tmp/cairn.tar")
        config = run("skopeo", "inspect", "--config", f"oci-archive:{IMAGE}").stdout
        self.image_config = json.loads(config)["config"]

        load = build(directory / "load", str(ROOT / "tests/vm/fixtures/load.c"), "-static")
        guest.copy_in(load, "/images/load/load")
        guest.run("chown 1000 /images/load/load; chmod 700 /images/load/load")
        config = {"Entrypoint": ["/load"], "Env": []}
        self.workload = Pod(guest, "shop/web-0", yaml.safe_load(WORKLOAD), "/images/load", config)

    @contextlib.contextmanager
    def cairn(self, spec):
        """Yields the DaemonSet's pod, with an empty history, and its job."""
        self.guest.run("rm", "-rf", STORE)
        pod = Pod(self.guest, "monitoring/cairn-abcde", spec, "/images/cairn", self.image_config)
        with pod.running() as job:
            yield pod, job

    def profile(self, pod, job, *arguments):
        """Waits for enough samples of the workload in the kernel."""

        def attempt():
            assert job.poll() is None, job.stderr
            result = pod.exec("cairn", "query", *arguments, check=False)
            profile = Profile(result.stdout, log=result.stderr)
            return total(in_kernel(profile)) >= 20 and profile

        return eventually(attempt)


def in_kernel(profile):
    return [s for s in profile.stacks if kernel_frames(s) and RING_WAS_FULL not in s.frames]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Guest("6.1", tmp_path_factory.mktemp("guest"), settings=FIXED_ADDRESSES) as guest:
        # As if other root processes had used up the allowance for perf's rings.
        guest.run("sysctl kernel.perf_event_mlock_kb=0")
        assert guest.read("/proc/sys/kernel/perf_event_paranoid") == "3\n"
        node = Node(guest, tmp_path_factory.mktemp("node"))
        with node.workload.running():
            guest.wait_until("pgrep --exact load")
            yield node


def without(capability):
    spec = pod_spec()
    capabilities(spec).remove(capability)
    return spec


def test_it_gives_whole_stacks_of_another_pod_by_its_name(node):
    with node.cairn(pod_spec()) as (pod, job):
        profile = node.profile(pod, job, "--container", node.workload.container_id[:12])

        def roots(*arguments):
            stacks = Profile(pod.exec("cairn", "query", *arguments).stdout).through("work")
            return {stack.process for stack in stacks}

        assert roots("--pod", "shop/web-0", "--group-by", "container") == {
            "container:shop/web-0/reader"
        }
        assert roots("--container", "reader", "--group-by", "pod") == {"pod:shop/web-0"}
        assert roots("--pod", node.workload.uid, "--group-by", "cgroup") == {node.workload.cgroup}
        state = json.loads(pod.exec("cairn", "status", "--format", "json").stdout)
        node.guest.run("crun", "kill", pod.container_id, "TERM")
        log = job.wait().stderr

    assert state["health"] == "ok"
    assert log.splitlines()[0] == f"cairn: sampling at 19 Hz into {STORE}"
    assert {stack.process for stack in profile.stacks} == {"load"}
    assert profile.through("read_zero_[k]"), profile.text
    for stack in in_kernel(profile):
        assert stack.calls[0] == "_start" and stack.up_to("work")[-2:] == ["main", "work"], stack


def test_it_is_granted_only_this():
    spec = pod_spec()
    assert not spec.get("hostNetwork") and not spec.get("hostIPC")
    assert spec["automountServiceAccountToken"] is False
    container = spec["containers"][0]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert [m["mountPath"] for m in container["volumeMounts"] if not m.get("readOnly")] == [STORE]
    # The tests below take each away, but for PERFMON. Only a newer seccomp profile asks for it.
    needed = {"SYS_ADMIN", "SYS_RESOURCE", "SYS_PTRACE", "DAC_READ_SEARCH", "SYSLOG"}
    assert set(capabilities(spec)) == needed | {"PERFMON"}


@pytest.mark.parametrize(
    "capability, complaint",
    [("SYS_ADMIN", "no permission to open perf events"), ("SYS_RESOURCE", "ulimit -l")],
)
def test_it_does_not_start_without(node, capability, complaint):
    with node.cairn(without(capability)) as (_, job):
        result = job.wait(check=False)
    assert result.returncode == 1 and complaint in result.stderr, result.stderr


@pytest.mark.parametrize(
    "capability, lost, kept",
    [
        ("SYS_PTRACE", "work", "vfs_read_[k]"),
        ("DAC_READ_SEARCH", "work", "vfs_read_[k]"),
        ("SYSLOG", "vfs_read_[k]", "work"),
    ],
)
def test_names_are_lost_without(node, capability, lost, kept):
    with node.cairn(without(capability)) as (pod, job):
        profile = node.profile(pod, job, "--comm", "load")
    assert profile.through(kept) and not profile.through(lost), profile.text
