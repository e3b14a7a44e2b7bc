# Completion for cairn. The commands and options are read from its own help.
# shellcheck shell=bash

_cairn_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_cairn() {
	local cur prev words cword i
	_init_completion || return

	if ((cword == 1)); then
		_cairn_offer "--help --version $("$1" --help | sed -n 's/^  \([a-z]*\)   *[a-z].*/\1/p')"
		return
	fi
	for ((i = 2; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	case ${words[1]}:$prev in
	*:-p | *:--pid) _pids ;;
	*:--store | *:--debug-dir | *:--cgroup) _filedir -d ;;
	*:-o | *:--output | *:--stats | *:--config | *:--baseline | *:--state | *:--*-file) _filedir ;;
	*:--unit)
		# Unit names are data: compgen -W would expand what is in them.
		mapfile -t COMPREPLY < <(systemctl list-units --plain --no-legend -t service,scope,slice |
			prefix=$cur awk 'index($1, ENVIRON["prefix"]) == 1 { print $1 }')
		;;
	record:--mode) _cairn_offer 'cpu off-cpu wall heap' ;;
	record:--max-slowdown) _cairn_offer 'none' ;;
	*:--mode) _cairn_offer 'cpu off-cpu wall' ;;
	*:--capture) _cairn_offer 'auto bpf perf' ;;
	record:-e | record:--event | top:-e | top:--event)
		_cairn_offer 'cpu-clock page-faults major-faults context-switches cycles instructions
			cache-misses branch-misses'
		;;
	*:--unwind) _cairn_offer 'auto fp dwarf sframe' ;;
	*:--*since | *:--*until) _cairn_offer 'now today yesterday 15m 1h' ;;
	record:--group-by | top:--group-by) _cairn_offer 'unit container pod cgroup pid command' ;;
	*:--group-by) _cairn_offer 'unit container pod cgroup pid' ;;
	symbolize:-e | symbolize:--exe | symbolize:--binary) _filedir ;;
	symbolize:--format | check:--format | top:--format) _cairn_offer 'text json' ;;
	check:--rules | check:--min-coverage) ;;
	stack:--core | stack:--exe) _filedir ;;
	stack:--sysroot) _filedir -d ;;
	stack:--format) _cairn_offer 'text json' ;;
	status:--format) _cairn_offer 'text json prometheus' ;;
	*:--format) _cairn_offer 'html svg pprof text json folded' ;;
	*:--by) _cairn_offer 'function binary file line' ;;
	top:--window) _cairn_offer '1 5 10 30 60' ;;
	*:--sort) _cairn_offer 'self total' ;;
	*:--limit) _cairn_offer 'all' ;;
	*:--callers | *:--source | *:--fail-above) ;;
	*:--normalize) _cairn_offer 'time share none' ;;
	*:-d | *:--duration | *:-F | *:--freq | *:--comm | *:--container | *:--pod) ;;
	*:--focus | *:--ignore | *:--thread | *:--min-wait | *:--period) ;;
	*)
		if [[ ${words[1]} == @(report|check|symbolize) && $cur != -* ]]; then
			_filedir
			return
		fi
		_cairn_offer "--help $("$1" "${words[1]}" --help 2>/dev/null |
			sed -n 's/^  \(-.,\|   \) \(--[a-z][a-z-]*\).*/\2/p')"
		;;
	esac
}

complete -F _cairn cairn
