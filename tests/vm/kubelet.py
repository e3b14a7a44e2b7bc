"""Runs a pod's container under crun, as a kubelet and its runtime would."""

import contextlib
import hashlib
import json
import pathlib
import uuid

# CRI-O's and podman's default, from Debian's package.
SECCOMP_PROFILE = pathlib.Path("/usr/share/containers/seccomp.json")
MEMLOCK_BYTES = 64 << 10  # What a runtime inherits from an older systemd.
CPU_PERIOD_US = 100000
USUAL_MOUNTS = {
    "/proc": ("proc", []),
    "/dev": ("tmpfs", ["mode=755"]),
    "/sys": ("sysfs", ["ro"]),
    "/sys/fs/cgroup": ("cgroup", ["ro"]),
}
MASKED = ["/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"]
READ_ONLY = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]


def default_seccomp(capabilities):
    """The profile's rules for x86-64 and these capabilities."""
    profile = json.loads(SECCOMP_PROFILE.read_text())

    def applies(rule):
        includes, excludes = rule.get("includes", {}), rule.get("excludes", {})
        return (
            "amd64" in includes.get("arches", ["amd64"])
            and set(includes.get("caps", [])) <= set(capabilities)
            and not set(excludes.get("caps", [])) & set(capabilities)
        )

    fields = ("names", "action", "args", "errnoRet")
    rules = filter(applies, profile["syscalls"])
    return {
        "defaultAction": profile["defaultAction"],
        "defaultErrnoRet": profile["defaultErrnoRet"],
        "syscalls": [{key: rule[key] for key in fields if rule.get(key)} for rule in rules],
    }


def mounts_of(spec, container):
    paths = {volume["name"]: volume["hostPath"]["path"] for volume in spec.get("volumes", [])}
    mounts = {
        path: {"type": kind, "source": kind, "options": options}
        for path, (kind, options) in USUAL_MOUNTS.items()
    }
    for mount in container.get("volumeMounts", []):
        options = ["rbind", "rprivate", "ro" if mount.get("readOnly") else "rw"]
        source = paths[mount["name"]]
        mounts[mount["mountPath"]] = {"type": "bind", "source": source, "options": options}
    return [{"destination": path, **mount} for path, mount in mounts.items()]


def resources_of(container):
    limits = container["resources"]["limits"]
    return {
        "memory": {"limit": int(limits["memory"].removesuffix("Mi")) << 20},
        "cpu": {"period": CPU_PERIOD_US, "quota": int(limits["cpu"]) * CPU_PERIOD_US},
    }


def runtime_config(spec, root, image_config, cgroup):
    """The guest has neither an AppArmor profile nor SELinux, so their fields have no effect."""
    (container,) = spec["containers"]
    security = container["securityContext"]
    assert not security.get("privileged") and security["capabilities"]["drop"] == ["ALL"]
    assert security["seccompProfile"]["type"] == "RuntimeDefault"
    capabilities = [f"CAP_{name}" for name in security["capabilities"].get("add", [])]
    shared = {"pid": "hostPID", "network": "hostNetwork", "ipc": "hostIPC"}
    namespaces = ["mount", "uts", "cgroup", *(n for n, key in shared.items() if not spec.get(key))]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": root, "readonly": security["readOnlyRootFilesystem"]},
        "process": {
            "args": image_config["Entrypoint"] + container["args"],
            "env": image_config["Env"],
            "cwd": "/",
            "user": {"uid": security["runAsUser"], "gid": security["runAsGroup"]},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
            "noNewPrivileges": not security["allowPrivilegeEscalation"],
            "rlimits": [{"type": "RLIMIT_MEMLOCK", "soft": MEMLOCK_BYTES, "hard": MEMLOCK_BYTES}],
        },
        "mounts": mounts_of(spec, container),
        "linux": {
            "namespaces": [{"type": name} for name in namespaces],
            "cgroupsPath": cgroup,
            "resources": resources_of(container),
            "seccomp": default_seccomp(capabilities),
            "maskedPaths": MASKED,
            "readonlyPaths": READ_ONLY,
        },
    }


class Pod:
    """Has one container. `name` is NAMESPACE/NAME, and `root` its image, unpacked in the guest."""

    def __init__(self, guest, name, spec, root, image_config):
        self.guest = guest
        self.spec = spec
        self.uid = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
        self.container_id = hashlib.sha256(name.encode()).hexdigest()
        self.namespace, self.name = name.split("/")
        burstable = "kubepods-burstable"
        self.cgroup = (
            f"/kubepods.slice/{burstable}.slice/{burstable}-pod{self.uid.replace('-', '_')}.slice"
            f"/cri-containerd-{self.container_id}.scope"
        )
        self.config = runtime_config(spec, root, image_config, self.cgroup)

    def make_host_files(self):
        container = self.spec["containers"][0]["name"]
        logs = f"/var/log/pods/{self.namespace}_{self.name}_{self.uid}/{container}"
        link = f"{self.name}_{self.namespace}_{container}-{self.container_id}.log"
        volumes = [volume["hostPath"] for volume in self.spec.get("volumes", [])]
        created = [volume["path"] for volume in volumes if volume["type"] == "DirectoryOrCreate"]
        self.guest.run("mkdir", "-p", "/var/log/containers", logs, *created)
        self.guest.run(f"touch {logs}/0.log; ln -sf {logs}/0.log /var/log/containers/{link}")

    @contextlib.contextmanager
    def running(self):
        """Yields the job of the runtime, which has the container's output and status."""
        self.make_host_files()
        config = f"/tmp/{self.uid}.json"
        self.guest.write(config, json.dumps(self.config))
        with self.guest.start("crun", "run", "--config", config, self.container_id) as job:
            try:
                yield job
            finally:
                self.guest.run("crun", "delete", "--force", self.container_id, check=False)
                job.wait(check=False)

    def exec(self, *command, **options):
        """As `kubectl exec`."""
        return self.guest.run("crun", "exec", self.container_id, *command, **options)
