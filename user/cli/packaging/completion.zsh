#compdef waitspan
# Commands and options are read from --help, so they stay current.

local program=$words[1] rest=${words[(i)--]}

if (( CURRENT == 2 )); then
	compadd -- ${(f)"$($program --help | awk '/^  waitspan /{print $2}')"} --help --version
elif (( rest < CURRENT )); then
	shift $rest words
	(( CURRENT -= rest ))
	_normal
else
	local option=$words[CURRENT-1]
	[[ $PREFIX == --*=* ]] && option=${PREFIX%%=*} && compset -P 1 '*='
	case $option:$PREFIX in
	-p:* | --pid:*) compadd /proc/<->(N:t) ;;
	--profile:*)
		compadd -- ${(f)"$($program list --profiles | awk '/^[a-z]/{print $1}')"} || _files ;;
	--otlp-protocol:*) compadd http/protobuf http/json grpc ;;
	--export-mode:*) compadd batch simple ;;
	--cgroup:*) _files -/ ;;
	*:-*) compadd -- ${=$($program $words[2] --help 2>&1 | grep -oE -- ' --[a-z][a-z-]*')} ;;
	*) _files ;;
	esac
fi
