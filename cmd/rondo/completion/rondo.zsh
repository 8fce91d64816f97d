#compdef rondo
_rondo() {
	local -a lines
	lines=(${(f)"$(${~words[1]} __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if [[ $lines[1] == :files ]]; then
		compset -P '-*='
		_files
	else
		lines=("${(@)lines/$'\t'/:}")
		_describe rondo lines
	fi
}
# From a directory in fpath, this file is the function. Sourced, it registers it.
if [[ $funcstack[1] == _rondo ]]; then
	_rondo "$@"
else
	compdef _rondo rondo
fi
