"""Containers and pods by name. The node's files are made up, in cairn's own mount namespace."""

import contextlib
import json
import os
import shutil

import pytest

from driving import assert_runs, driven, in_mount_namespace, named, recording
from harness import CAIRN, run, total, wait_until
from history_format import Sample, Span, Task, make_block, read_samples, write_segment
from service import inside, query

WEB_UID, TEST_UID = "1b2c3d4e-0000-4000-8000-123456789abc", "9f8e7d6c-0000-4000-8000-cba987654321"
NGINX, SIDECAR, TEST_NGINX, DB, DB_PREFIXED, CACHE, TOOL, UNNAMED = (
    start.ljust(64, "0") for start in ("a1", "a2", "a3", "c1", "db", "c2", "c3", "c4")
)


def in_pod(uid, container):
    pod = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice"
    return f"kubepods.slice/{pod}/cri-containerd-{container}.scope"


# Each process's name, its cgroup, and its root frame by container and by pod.
PROCESSES = {
    "nginx": (in_pod(WEB_UID, NGINX), "container:shop/web/nginx", "pod:shop/web"),
    "sidecar": (in_pod(WEB_UID, SIDECAR), "container:shop/web/log-shipper", "pod:shop/web"),
    "test-nginx": (
        f"kubepods/pod{TEST_UID}/{TEST_NGINX}",
        "container:test/web/nginx",
        "pod:test/web",
    ),
    "db": (f"system.slice/docker-{DB}.scope", "container:db", "[no pod]"),
    "prefixed": (f"docker/{DB_PREFIXED}", "container:db0000000000", "[no pod]"),
    "cache": (f"machine.slice/libpod-{CACHE}.scope/container", "container:cache", "[no pod]"),
    "tool": (f"system.slice/nerdctl-{TOOL}.scope", "container:tool", "[no pod]"),
    "unnamed": (f"docker/{UNNAMED}", "container:c40000000000", "[no pod]"),
    "lxc-nginx": ("lxc/100/ns/system.slice/nginx.service", "container:100", "[no pod]"),
    "lxc-other": ("lxc.payload.100-with-a-long-name", "container:100-with-a-long-name", "[no pod]"),
    "lxc-next": ("lxc/1000", "container:1000", "[no pod]"),
    "host-nginx": ("system.slice/nginx.service", "[no container]", "[no pod]"),
}


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def link_log(node, pod, namespace, name, container):
    (node / "var/log/containers" / f"{pod}_{namespace}_{name}-{container}.log").symlink_to("gone")


def name_in_docker(node, name):
    config = {"ID": DB, "State": {"Health": {"Log": [{"Output": "\0"}]}}, "Name": f"/{name}"}
    write_json(node / f"var/lib/docker/containers/{DB}/config.v2.json", config)


@pytest.fixture
def node(tmp_path):
    """The files as the kubelet, containerd, Docker and Podman write them."""
    top = tmp_path / "node"
    for directory in ("containers", f"pods/shop_web_{WEB_UID}", f"pods/test_web_{TEST_UID}"):
        (top / "var/log" / directory).mkdir(parents=True)
    link_log(top, "web", "shop", "nginx", NGINX)
    link_log(top, "web", "test", "nginx", TEST_NGINX)
    for namespace, container, notes in (
        ("k8s.io", SIDECAR, {"io.kubernetes.cri.container-name": "log-shipper"}),
        ("default", TOOL, {"nerdctl/name": "tool"}),
    ):
        task = top / "run/containerd/io.containerd.runtime.v2.task" / namespace / container
        process = {"rlimits": [{"type": "RLIMIT_CORE", "hard": 2**64 - 1}]}
        write_json(task / "config.json", {"process": process, "annotations": notes})
    name_in_docker(top, "db")
    podman = top / "var/lib/containers/storage/overlay-containers"
    write_json(podman / "containers.json", [{"id": "f" * 64, "names": ["other"]}])
    write_json(podman / "volatile-containers.json", [{"id": CACHE, "names": ["cache"]}])
    return top


def on_node(node, cgroup):
    """A prefix. The test's cgroup becomes the top one, so no search leads to other processes."""
    mounts = [f"mount --bind {node}/{name} /{name}" for name in ("var", "run")]
    return in_mount_namespace(
        "; ".join([*mounts, f"mount --bind {cgroup} /sys/fs/cgroup", 'exec "$@"'])
    )


@pytest.fixture
def processes(cgroup, tmp_path):
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(driven(*inside(cgroup / path, named(tmp_path / name, "busy"))))
            for name, (path, *_) in PROCESSES.items()
        ]


def work(processes):
    for process in processes:
        process.tell("work 15")


def roots(profile):
    """For a profile with groups: each process's root frames."""
    found = {}
    for stack in profile.stacks:
        found.setdefault(stack.frames[0], set()).add(stack.process)
    return found


EXPECTED_ROOTS = {
    "cgroup": {name: {f"/{row[0]}"} for name, row in PROCESSES.items()},
    "container": {name: {row[1]} for name, row in PROCESSES.items()},
    "pod": {name: {row[2]} for name, row in PROCESSES.items()},
}
CHOICES = {
    "--pod shop/web": {"nginx", "sidecar"},
    "--pod pod:shop/web": {"nginx", "sidecar"},
    f"--pod {TEST_UID}": {"test-nginx"},
    "--container nginx": {"nginx", "test-nginx"},
    "--container test/web/nginx": {"test-nginx"},
    "--container container:db": {"db"},
    "--container container:db0000000000": {"prefixed"},
    "--container db0": {"prefixed"},
    "--container container:100": {"lxc-nginx"},
    "--container 100-with": {"lxc-other"},
    "--container cache": {"cache"},
    "--unit nginx": {"host-nginx"},
    "--unit 100/nginx": {"lxc-nginx"},
}


@pytest.mark.parametrize("capture", ["bpf", "perf", "an old perf"])
@pytest.mark.parametrize("grouping", EXPECTED_ROOTS)
def test_record_groups_by_name(record, node, cgroup, processes, old_kernel, capture, grouping):
    prefix = on_node(node, cgroup) + (old_kernel if "old" in capture else [])
    options = ["--capture", capture.split()[-1], "--cgroup", "/", "--group-by", grouping]
    with recording(record, *options, prefix=prefix) as cairn:
        work(processes)

    assert roots(cairn.profile) == EXPECTED_ROOTS[grouping]


def test_a_cgroup_is_sampled_with_all_that_a_sample_can_hold(record, cgroup, tmp_path):
    program = named(tmp_path / "app", "busy")
    with driven(*inside(cgroup / "a.service", program)) as app:
        for grouping, root in (("unit", "a.service"), ("command", str(program))):
            options = ["--cgroup", cgroup, "--mode", "wall", "--group-by", grouping]
            options += ["--wakers"] * (grouping == "command")
            with recording(record, *options) as cairn:
                app.tell("work 30")
            assert {stack.process for stack in cairn.profile.through("busy")} == {root}


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_a_unit_is_known_where_no_cgroups_are_mounted(record, cgroup, tmp_path, capture):
    prefix = in_mount_namespace('mount -t tmpfs none /sys/fs/cgroup; exec "$@"')
    with driven(*inside(cgroup / "a.service", named(tmp_path / "app", "busy"))) as app:
        options = ["--capture", capture, "-p", app.pid, "--group-by", "unit"]
        with recording(record, *options, prefix=prefix) as cairn:
            app.tell("work 30")

    assert roots(cairn.profile) == {"app": {"a.service"}}


def test_the_top_of_a_mount_leaves_out_what_is_beside_it(record, node, cgroup, tmp_path):
    with (
        driven(*inside(cgroup / "top", named(tmp_path / "within", "busy"))) as within,
        driven(*inside(cgroup / "beside", named(tmp_path / "beside", "busy"))) as beside,
        recording(record, "--cgroup", "/", prefix=on_node(node, cgroup / "top")) as cairn,
    ):
        work([within, beside])

    assert {stack.process for stack in cairn.profile.stacks} == {"within"}


def test_a_target_beside_cairns_cgroup_namespace_is_served(record, cgroup, tmp_path):
    """/proc then shows its cgroup as /../app, while the mount still starts at the host's top."""
    prefix = inside(cgroup / "pod/cairn", "unshare", "--cgroup")
    with (
        driven(*inside(cgroup / "pod/app", named(tmp_path / "app", "busy"))) as app,
        recording(record, "--cgroup", cgroup / "pod/app", prefix=prefix) as cairn,
    ):
        app.tell("work 100")

    assert_runs(cairn.profile, "app", "busy")


def test_record_takes_what_is_named_and_nothing_else(record, node, cgroup, processes):
    by_name = {"--container db": {"db"}, "--container 100": {"lxc-nginx"}}
    for choice, wanted in {**CHOICES, **by_name}.items():
        with recording(record, *choice.split(), prefix=on_node(node, cgroup)) as cairn:
            work(processes)
        assert {stack.process for stack in cairn.profile.stacks} == wanted, choice


@pytest.mark.parametrize(
    "pod, complaint",
    [
        ("web", "both shop/web and test/web have that name; give --pod the namespace too"),
        ("shop/we", "no pod 'shop/we' is running on this node"),
        (f"shop/{TEST_UID}", "is running on this node"),
    ],
)
def test_record_refuses_a_pod_that_is_not_one(record, node, cgroup, processes, pod, complaint):
    result = run(*on_node(node, cgroup), *record.command("--pod", pod), check=False)
    assert result.returncode == 1 and complaint in result.stderr


def test_a_containers_number_is_not_short_for_a_longer_one(record, node, cgroup):
    (cgroup / "lxc/1000").mkdir(parents=True)
    result = run(*on_node(node, cgroup), *record.command("--container", 100, "-d", 1), check=False)
    assert result.returncode == 1 and "no running container" in result.stderr


def test_the_history_keeps_names_when_the_node_has_lost_them(daemon, node, cgroup, processes):
    daemon.cgroup = "/sys/fs/cgroup"
    with daemon.running(prefix=on_node(node, cgroup)):
        work(processes)

    for grouping, wanted in EXPECTED_ROOTS.items():
        assert roots(daemon.query("--group-by", grouping)) == wanted
    for choice, wanted in {
        **CHOICES,
        "--container container:100 --unit nginx": {"lxc-nginx"},
    }.items():
        assert {stack.process for stack in daemon.query(*choice.split()).stacks} == wanted, choice
    units = roots(daemon.query("--group-by", "unit"))
    assert (units["host-nginx"], units["lxc-nginx"]) == ({"nginx.service"}, {"100/nginx.service"})
    stored = {s.task[6:] for s in read_samples(daemon.store) if s.task.process == "nginx"}
    assert stored == {(NGINX, WEB_UID, "nginx", "shop/web")}

    for choice, complaint in {
        "--pod web": "both shop/web and test/web",
        "--container db": "write container:db for the first",
        "--container a": "several containers' IDs begin with 'a'",
    }.items():
        result = run(CAIRN, "query", "--store", daemon.store, *choice.split(), check=False)
        assert (result.returncode, result.stdout) == (1, "") and complaint in result.stderr
    assert "taking the container cache, whose ID begins" in daemon.query("--container", "c2").log
    assert "shop/web" in daemon.query("--pod", "wbe").log
    assert not daemon.query("--container", "10").stacks

    pprof = daemon.store / "out.pb.gz"
    daemon.query("-o", pprof)
    assert "shop/web" in run("go", "tool", "pprof", "-tags", pprof).stdout
    back = run(CAIRN, "report", pprof, "--group-by", "container").stdout
    assert back == daemon.query("--group-by", "container").text


def work_until_stored(daemon, app, *choice):
    def is_stored():
        app.tell("work 50")
        return daemon.query(*choice).stacks

    wait_until(is_stored)


def test_a_name_that_comes_or_changes_after_the_start_is_found(daemon, node, cgroup, tmp_path):
    shutil.rmtree(node / "var/lib/docker")
    daemon.cgroup = "/sys/fs/cgroup"
    command = inside(cgroup / "docker" / DB, named(tmp_path / "app", "busy"))
    with driven(*command) as app, daemon.running(prefix=on_node(node, cgroup)):
        work_until_stored(daemon, app)
        for name in ("late", "renamed"):
            name_in_docker(node, name)
            work_until_stored(daemon, app, "--container", name)

    wanted = {"container:c10000000000", "container:late", "container:renamed"}
    assert roots(daemon.query("--group-by", "container")) == {"app": wanted}


@pytest.mark.parametrize(
    "content, root",
    [
        (b"", "container:c10000000000"),
        (b'{"Name": "/db', "container:c10000000000"),
        (b'{"Name": 7}', "container:c10000000000"),
        (b"[" * 100000, "container:c10000000000"),
        (None, "container:c10000000000"),
        (b'{\r\n "Name": "/a;b\\u001b[31m\\n"\r\n}\r\n', "container:a:b?[31m?"),
    ],
    ids=["empty", "half written", "no text", "deep", "a FIFO", "hostile"],
)
def test_a_broken_file_costs_only_the_name(record, node, cgroup, tmp_path, content, root):
    config = node / f"var/lib/docker/containers/{DB}/config.v2.json"
    config.unlink()
    os.mkfifo(config) if content is None else config.write_bytes(content)
    options = ["--container", "c1", "--group-by", "container"]
    with driven(*inside(cgroup / "docker" / DB, named(tmp_path / "app", "busy"))) as app:
        with recording(record, *options, prefix=on_node(node, cgroup)) as cairn:
            app.tell("work 20")

    assert roots(cairn.profile) == {"app": {root}}
    assert cairn.profile.stats["worker_restarts"] == 0


def test_a_store_written_by_the_specification_has_its_names(tmp_path):
    tasks = [
        Task(1, "a", container=NGINX, pod=WEB_UID, container_name="nginx", pod_name="shop/web"),
        Task(2, "b", container=SIDECAR, pod=TEST_UID),
    ]
    samples = [
        Sample(1000, task, ["main"], count, count * 10**7) for count, task in enumerate(tasks, 1)
    ]
    write_segment(tmp_path, 1, [make_block([Span(1000000, 1000)], samples, version=3)])
    when = ["--since", "@0", "--until", "@2000"]

    by_pod = query(tmp_path, *when, "--group-by", "pod").text
    assert by_pod == f"pod:{TEST_UID};b;main 2\npod:shop/web;a;main 1\n"
    assert total(query(tmp_path, *when, "--pod", "web").stacks) == 1
    assert total(query(tmp_path, *when, "--pod", TEST_UID.upper()).stacks) == 2
