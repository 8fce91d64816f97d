function __rondo_complete
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	$words[1] __complete -- $words[2..] "$current" 2>/dev/null
end
complete -c rondo -f -a '(__rondo_complete | string match -v :files)'
complete -c rondo -F -n '__rondo_complete | string match -q :files'
