# Usage: zsh -f complete.zsh FUNCTIONS_FOLDER LINE
# Types the line and a tab into an interactive zsh, and prints each match.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'compadd() {
	local -a found
	(( $@[(I)-[OAD]] )) || { builtin compadd -O found "$@"; print -l "" "match="$^found }
	builtin compadd "$@"
}; comppostfuncs=(finish); finish() { print -l "" fini"shed" }'
zpty -w -n shell "$2"$'\t'
zpty -r shell output '*finished*'
zpty -d shell
print -rl -- ${${(M)${(f)${output//$'\r'}}:#match=*}#match=}
