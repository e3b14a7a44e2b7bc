# `make rpm` builds this from finished files. One package serves every distribution, so it uses none
# of their macros.

# rpm 4.11, as on Amazon Linux 2, reads xz and SHA-256. It does not read zstd.
%global _binary_payload w6.xzdio
%global _binary_filedigest_algorithm 8
# The program is already stripped, and may be for another architecture than the host's tools.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# Two builds give the same bytes.
%global _buildhost reproducible
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1

Name:           cairn
Version:        %{cairn_version}
Release:        1
Summary:        Sampling profiler that gets whole stacks from unmodified programs
Group:          Development/Tools
# cairn is under MIT. The rest are of the libraries in the static file; see NOTICES.
License:        MIT AND X11 AND LGPL-2.1-or-later AND LGPL-2.1-only AND LGPL-3.0-or-later AND BSD-2-Clause AND BSD-3-Clause AND Zlib AND Apache-2.0 WITH LLVM-exception
Packager:       cairn maintainers <cairn@example.org>
AutoReqProv:    no

%description
cairn shows where CPU time goes, in programs that have no frame pointers and
cannot be rebuilt. It attaches to a process for a time, or runs as a service
that keeps a week of history for the whole machine. A stack that it cannot
complete is marked, and holds no invented frame.

%install
cp -a %{_topdir}/installed/. %{buildroot}
cd %{buildroot}
mkdir -p etc/cairn
mv usr/share/doc/cairn/examples/cairn.conf etc/cairn
rmdir usr/share/doc/cairn/examples
gzip -9 --no-name usr/share/man/*/*
install -m 644 %{_sourcedir}/README.md usr/share/doc/cairn
install -D -m 644 -t usr/share/licenses/cairn %{_sourcedir}/LICENSE %{cairn_notices}

%post
# The unit's system call filter names a group that came with systemd 239.
version=$(systemctl --version 2> /dev/null | sed -n '1s/^systemd \([0-9]*\).*/\1/p')
if [ "${version:-0}" -lt 239 ]; then
    echo "cairn.service needs systemd 239 or later. The cairn command works without it."
    exit 0
fi
systemd-sysusers /usr/lib/sysusers.d/cairn.conf || :
# On a first installation, the system's presets decide whether the service is enabled.
if [ "$1" -eq 1 ]; then
    systemctl --no-reload --quiet preset cairn.service || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%preun
if [ "$1" -eq 0 ]; then
    systemctl --no-reload disable cairn.service > /dev/null 2>&1 || :
    if [ -d /run/systemd/system ]; then
        systemctl stop cairn.service || :
    fi
fi

%postun
# The history in /var/lib/cairn stays, and so does the user who owns it.
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ "$1" -ge 1 ]; then
        systemctl try-restart cairn.service || :
    fi
fi

%files
%defattr(-,root,root,755)
/usr/bin/cairn
/usr/lib/systemd/system/cairn.service
/usr/lib/sysusers.d/cairn.conf
/usr/share/bash-completion/completions/cairn
%dir /etc/cairn
%config(noreplace) /etc/cairn/cairn.conf
%doc /usr/share/man/*/*
%doc /usr/share/doc/cairn
%license /usr/share/licenses/cairn

%changelog
* Fri Dec 25 2026 cairn maintainers <cairn@example.org> - 0.1.0-1
- Package the profiler and its service.
