/* The vDSO that the running kernel gives i386 processes. */
#pragma once

/* Returns a descriptor of a copy, or -errno: -ENOENT if the kernel will not map it. */
int i386_vdso_open(void);
