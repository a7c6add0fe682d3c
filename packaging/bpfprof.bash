# shellcheck shell=bash
# Completion for bash. bpfprof itself says what fits; see src/cli/completion.h.

_bpfprof_events() {
	"$1" list 2>/dev/null | awk '/^  [^ ]/ { print $1; if ($2 == "OR") print $3 }'
}

# Takes the words before the command, which COMP_WORDS has split at = and :.
_bpfprof_command() {
	local IFS='' offset=0
	local before="$*"
	while [[ $before ]] && ((offset < COMP_CWORD)); do
		before=${before#"${COMP_WORDS[offset++]}"}
	done
	unset IFS
	_command_offset "$offset"
}

_bpfprof() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword
	_init_completion -n =: || return

	local program=${words[0]/#\~\//$HOME/} answer offers offer unquoted
	# shellcheck disable=SC2162 # to remove the backslashes
	IFS= read unquoted <<<"$cur"
	mapfile -t answer < <("$program" __complete "${words[@]:1:cword-1}" "$unquoted" 2>/dev/null)
	local kind=${answer[0]-} kept=${answer[1]-}
	local typed=${unquoted#"$kept"}

	case $kind in
	command)
		_bpfprof_command "${words[@]:0:kept+1}"
		return
		;;
	files) cur=${cur#"$kept"} _filedir ;;
	directories) cur=${cur#"$kept"} _filedir -d ;;
	users) mapfile -t offers < <(compgen -u) ;;
	events) mapfile -t offers < <(_bpfprof_events "$program") ;;
	words) offers=("${answer[@]:2}") ;;
	esac
	# Not compgen -W, which would expand names that other users chose.
	for offer in ${offers[@]+"${offers[@]}"}; do
		offer=${offer%%$'\t'*}
		[[ $offer == "$typed"* ]] || continue
		[[ $offer != *[^[:alnum:]_./:=@+-]* ]] || printf -v offer %q "$offer"
		[[ $offer != */ ]] || compopt -o nospace
		COMPREPLY+=("$offer")
	done

	# Readline replaces only what follows the last = or :.
	local breaks=${COMP_WORDBREAKS//[^=:]/} i
	local settled=${cur%"${cur##*["$breaks"]}"}
	for i in "${!COMPREPLY[@]}"; do
		offer=$kept${COMPREPLY[i]}
		COMPREPLY[i]=${offer#"$settled"}
	done
}

complete -F _bpfprof bpfprof
