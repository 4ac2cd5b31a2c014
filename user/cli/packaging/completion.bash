# Bash completion for waitspan. Commands and options are read from --help, so they stay current.
# shellcheck shell=bash

_waitspan() {
	local program=$1 current=$2 previous=$3 words='' i
	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		# The rest is the command to trace.
		((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
		return 0
	done
	# Bash makes three words of --option=value.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	case $COMP_CWORD:$previous:$current in
	1:*) words=$("$program" --help | awk '/^  waitspan /{print $2}')" --help --version" ;;
	*:-p:* | *:--pid:*) words=$(cd /proc && echo [0-9]*) ;;
	*:--profile:*) words=$("$program" list --profiles | awk '/^[a-z]/{print $1}') ;;
	*:--otlp-protocol:*) words='http/protobuf http/json grpc' ;;
	*:--export-mode:*) words='batch simple' ;;
	*:*:-*) words=$("$program" "${COMP_WORDS[1]}" --help 2>&1 | grep -oE -- ' --[a-z][a-z-]*') ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _waitspan waitspan
