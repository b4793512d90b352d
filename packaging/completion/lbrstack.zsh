#compdef lbrstack
# zsh completion for lbrstack. Commands and options come from its --help.

local program=$words[1] command=$words[2] line action
local -a specs match mbegin mend

if (( CURRENT == 2 )); then
	for line in ${(f)"$(_call_program commands $program --help)"}; do
		[[ $line == (#b)'  '([a-z]##)'  '' '#(*) ]] && specs+=("$match[1]:$match[2]")
	done
	_describe command specs
	return
fi

local -i dashes=$words[(i)--]
if (( dashes < CURRENT )); then
	shift $dashes words
	(( CURRENT -= dashes ))
	_normal
	return
fi

# With margins this wide, each option takes one line.
local -x ARGP_HELP_FMT=rmargin=1000,opt-doc-col=80
for line in ${(f)"$(_call_program options $program ${(q)command} --help)"}; do
	[[ $line == (#b)'  '(-?|'  ')?' '(--[a-z-]##)(=[^ ]##|)' '##(*) ]] || continue
	local short=${match[1]// } long=$match[2] placeholder=${match[3]#=} text=${match[4]//(#m)[][]/\\$MATCH}
	case $command:$long:$placeholder in
	*'|'*) action="(${placeholder//|/ })" ;;
	report:--format:*) action='(text tree folded json svg html pprof firefox branches bolt llvm)' ;;
	diff:--format:*) action='(text json svg html)' ;;
	*:--format:*) action='(text json)' ;;
	*:--unwind:*) action='_values -s , source auto lbr fp cfi stitch code runtime' ;;
	*:--group-by:*) action='_values -s , group host cgroup process thread comm' ;;
	*:--load:*) action='_values -s , load {shallow,medium,deep,changing,unique,calls,switches}{,-fp}' ;;
	*:--method:*) action='_values -s , method merged cfi {,perf-}{no-stack,fp,lbr} perf-dwarf' ;;
	*:--pid:*) action='_sequence _pids' ;;
	*:--comm:*) action='_process_names -a' ;;
	*:DIR | *:PATH) action='_files -/' ;;
	*:FILE | *:OUT) action=_files ;;
	*) action=' ' ;;
	esac
	local value=${placeholder:+:${placeholder//:/\\:}:$action}
	specs+=("*$long${value:+=}[$text]$value")
	[[ -z $short ]] || specs+=("*$short${value:++}[$text]$value")
done

shift words
(( CURRENT-- ))
_arguments -s $specs '*:file:_files'
