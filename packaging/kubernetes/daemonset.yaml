# Runs `cairn daemon` on every Linux node. See docs/installing.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cairn
  labels:
    app.kubernetes.io/name: cairn
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cairn
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cairn
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # cairn reads each process's mappings and binaries through /proc/PID, and the names of pods
      # through /proc/1/root.
      hostPID: true
      # It makes no connection, to the API server or elsewhere.
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: cairn
          # Replace this with the name under which you pushed the result of `make image`.
          image: cairn:0.1.0
          args: [daemon]
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              cpu: "1"
              # Keep this above the daemon's max_memory, 256M by default. It counts the kernel's
              # buffers and cached files too.
              memory: 512Mi
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            runAsGroup: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                # Loads BPF, opens perf events and follows /proc/PID/map_files. BPF and PERFMON
                # cannot do the last, nor open an event under Debian's perf_event_paranoid of 3.
                - SYS_ADMIN
                # SYS_ADMIN includes this, but the default seccomp profile of newer CRI-O allows
                # perf_event_open only to a container that names it.
                - PERFMON
                # Reads the mappings of other users' processes, and enters their roots.
                - SYS_PTRACE
                # Opens binaries that only their owner may read.
                - DAC_READ_SEARCH
                # Lets kernel frames be named.
                - SYSLOG
                # Raises RLIMIT_MEMLOCK, which a pod's spec cannot, for each CPU's perf ring.
                # IPC_LOCK would not do: the worker maps the rings after dropping its capabilities.
                - SYS_RESOURCE
            # With the capabilities above, it allows bpf and perf_event_open.
            seccompProfile:
              type: RuntimeDefault
            # The default profile hides the /proc/PID files of any process under another profile,
            # such as the node's own. Before Kubernetes 1.30, give the pod this annotation instead:
            #   container.apparmor.security.beta.kubernetes.io/cairn: unconfined
            appArmorProfile:
              type: Unconfined
            # SELinux keeps the default type from BPF, other containers' files and the store.
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
            - name: store
              mountPath: /var/lib/cairn
      volumes:
        # A container has its own cgroup namespace, and would see no other pod's cgroup.
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
        # The history outlives the pod.
        - name: store
          hostPath:
            path: /var/lib/cairn
            type: DirectoryOrCreate
