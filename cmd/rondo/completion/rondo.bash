# shellcheck shell=bash
_rondo() {
	# COMP_WORDS would split an address at its colon.
	local line=${COMP_LINE:0:COMP_POINT} words word
	read -ra words <<<"$line"
	[[ $line != *[[:space:]] ]] || words+=("")
	COMPREPLY=()
	while IFS=$'\t' read -r word _; do
		if [[ $word == :files ]]; then
			compopt -o default 2>/dev/null # which bash 3 lacks
		else
			COMPREPLY+=("${word#*=}")
		fi
	done < <("${1/#\~/$HOME}" __complete -- "${words[@]:1}" 2>/dev/null)
}
complete -F _rondo rondo
