#include "daemon/host/cgroup_path.h"

#include "tests/unit/support/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "1b2c3d4e-0000-4000-8000-123456789abc"

static const struct names_case {
	const char *name;
	const char *path;
	struct {
		const char *unit, *container, *pod;
	} want;
} names[] = {
	{ "the root", "/", { .unit = "" } },
	{ "a service's own cgroup", "/system.slice/a.service/b.scope", { .unit = "a.service" } },
	{ "a user's unit",
	  "/user.slice/user-1.slice/user@1.service/app.slice/b.service",
	  { .unit = "b.service" } },
	{ "an escaped name", "/system.slice/_cpu.service", { .unit = "cpu.service" } },
	{ "Docker", "/system.slice/docker-" ID ".scope", { "docker-" ID ".scope", ID, "" } },
	{ "Docker without systemd", "/docker/" ID, { .container = ID } },
	{ "Podman's monitor", "/libpod-conmon-" ID, { .unit = "" } },
	{ "LXC", "/lxc.payload.web/system.slice", { .container = "web" } },
	{ "a unit in LXC",
	  "/lxc.payload.web/system.slice/nginx.service",
	  { "web/nginx.service", "web", "" } },
	{ "LXC 3.2", "/lxc.payload/web/init.scope", { "web/init.scope", "web", "" } },
	{ "Proxmox", "/lxc/100/ns/system.slice/nginx.service", { "100/nginx.service", "100", "" } },
	{ "a user's unit in LXC",
	  "/lxc/100/user.slice/user@1.service/b.service",
	  { "100/b.service", "100", "" } },
	{ "LXC's monitor", "/lxc.monitor.web", { .unit = "" } },
	{ "Proxmox's monitor", "/lxc.monitor/100", { .unit = "" } },
	{ "Docker in LXC",
	  "/lxc/100/ns/system.slice/docker-" ID ".scope",
	  { "100/docker-" ID ".scope", ID, "" } },
	{ "a unit in Docker",
	  "/docker/" ID "/system.slice/a.service",
	  { "0123456789ab/a.service", ID, "" } },
	{ "nspawn as a service",
	  "/machine.slice/systemd-nspawn@web.service/payload/system.slice/nginx.service",
	  { "systemd-nspawn@web.service", "web", "" } },
	{ "nspawn itself",
	  "/machine.slice/systemd-nspawn@web.service/supervisor",
	  { .unit = "systemd-nspawn@web.service" } },
	{ "nspawn by hand",
	  "/machine.slice/machine-my\\x2dweb.scope/payload",
	  { "machine-my\\x2dweb.scope", "my-web", "" } },
	{ "nspawn unregistered", "/machine.slice/web.scope/payload", { "web.scope", "web", "" } },
	{ "a virtual machine",
	  "/machine.slice/machine-qemu\\x2d1\\x2dvm.scope/libvirt",
	  { .unit = "machine-qemu\\x2d1\\x2dvm.scope" } },
	{ "another payload", "/system.slice/a.service/payload", { .unit = "a.service" } },
	{ "containerd", "/default/redis", { .container = "redis" } },
	{ "containerd for Kubernetes", "/k8s.io/" ID, { .container = ID } },
	{ "another default", "/a.service/default/b", { .unit = "a.service" } },
	{ "a pod", "/kubepods/burstable/pod" UID "/" ID, { "", ID, UID } },
	{ "a pod under systemd",
	  "/kubepods.slice/kubepods-pod1b2c3d4e_0000_4000_8000_123456789abc.slice/crio-" ID,
	  { "", ID, UID } },
	{ "too long for an ID", "/docker/" ID "0", { .unit = "" } },
};

static void check_names(void **state)
{
	const struct names_case *row = *state;
	struct cgroup_names found;

	cgroup_path_names(row->path, &found);
	assert_string_equal(found.unit, row->want.unit ?: "");
	assert_string_equal(found.ids.container, row->want.container ?: "");
	assert_string_equal(found.ids.pod, row->want.pod ?: "");
}

static const struct match_case {
	const char *name;
	bool (*matches)(const char *path, const char *wanted);
	const char *wanted;
	bool want;
} matches[] = {
	{ "a template", cgroup_path_is_in_unit, "postgresql", true },
	{ "an instance", cgroup_path_is_in_unit, "postgresql@15-main", true },
	{ "a whole name", cgroup_path_is_in_unit, "postgresql@15-main.service", true },
	{ "a slice", cgroup_path_is_in_unit, "system.slice", true },
	{ "the start of a name", cgroup_path_is_in_unit, "postgres", false },
	{ "another instance", cgroup_path_is_in_unit, "postgresql@15", false },
	{ "the root", cgroup_path_is_under, "/", true },
	{ "other slashes", cgroup_path_is_under, "system.slice/", true },
	{ "half a component", cgroup_path_is_under, "/system", false },
};

static void check_match(void **state)
{
	const struct match_case *row = *state;

	assert_int_equal(row->matches("/system.slice/postgresql@15-main.service", row->wanted),
			 row->want);
}

static const struct match_case inner_matches[] = {
	{ "not the host's unit", cgroup_path_is_in_unit, "nginx", false },
	{ "not the host's slice", cgroup_path_is_in_unit, "system.slice", false },
	{ "its container's unit", cgroup_path_is_in_unit, "100/nginx", true },
	{ "not another container's", cgroup_path_is_in_unit, "10/nginx", false },
	{ "some owner's unit", cgroup_path_is_in_any_unit, "nginx", true },
	{ "a named owner stays named", cgroup_path_is_in_any_unit, "101/nginx", false },
};

static void check_inner_match(void **state)
{
	const struct match_case *row = *state;

	assert_int_equal(row->matches("/lxc/100/ns/system.slice/nginx.service", row->wanted),
			 row->want);
}

int main(void)
{
	return RUN_TABLE(names, check_names) + RUN_TABLE(matches, check_match) +
	       RUN_TABLE(inner_matches, check_inner_match);
}
