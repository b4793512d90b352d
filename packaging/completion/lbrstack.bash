# bash completion for lbrstack. Commands and options come from its --help.
# shellcheck shell=bash disable=SC2154 # _init_completion sets cur, prev, words, cword and split

_lbrstack_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# The last word of a list with commas.
_lbrstack_offer_list() {
	local last=${cur##*,}
	mapfile -t COMPREPLY < <(compgen -P "${cur%"$last"}" -W "$1" -- "$last")
}

# _lbrstack_value COMMAND OPTION PLACEHOLDER
_lbrstack_value() {
	case $1:$2:$3 in
	*'|'*) _lbrstack_offer "${3//|/ }" ;;
	report:--format:*) _lbrstack_offer 'text tree folded json svg html pprof firefox branches bolt llvm' ;;
	diff:--format:*) _lbrstack_offer 'text json svg html' ;;
	*:--format:*) _lbrstack_offer 'text json' ;;
	*:--unwind:*) _lbrstack_offer_list 'auto lbr fp cfi stitch code runtime' ;;
	*:--group-by:*) _lbrstack_offer_list 'host cgroup process thread comm' ;;
	*:--load:*) _lbrstack_offer_list "$(echo {shallow,medium,deep,changing,unique,calls,switches}{,-fp})" ;;
	*:--method:*) _lbrstack_offer_list "merged cfi $(echo {,perf-}{no-stack,fp,lbr}) perf-dwarf" ;;
	*:--pid:*) _lbrstack_offer_list "$(cd /proc && echo [0-9]*)" ;;
	*:--comm:*) _pnames ;;
	*:DIR | *:PATH) _filedir -d ;;
	*:FILE | *:OUT) _filedir ;;
	esac
}

_lbrstack() {
	local cur prev words cword split i
	_init_completion -s || return

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	if ((cword == 1)); then
		_lbrstack_offer "--help --version $("$1" --help | sed -nE 's/^  ([a-z]+)  +.*/\1/p')"
		return
	fi

	# Lines of SHORT:LONG:PLACEHOLDER.
	local options short long placeholder
	options=$("$1" "${words[1]}" --help 2>/dev/null |
		sed -nE 's/^  ((-.), |    )(--[a-z-]+)(=([^ ]+))?.*/\2:\3:\5/p')
	while IFS=: read -r short long placeholder; do
		if [[ $placeholder && ($prev == "$short" || $prev == "$long") ]]; then
			_lbrstack_value "${words[1]}" "$long" "$placeholder"
			return
		fi
	done <<<"$options"
	if [[ $split == true ]]; then
		return
	elif [[ $cur == -* ]]; then
		_lbrstack_offer "$(cut -d : -f 2 <<<"$options")"
	else
		_filedir
	fi
}

complete -F _lbrstack lbrstack
