# shellcheck shell=bash
# Completion for clprof. Options come from the command's own help.

_clprof() {
    local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} flag=${COMP_WORDS[COMP_CWORD - 1]} choices=
    [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=
    case $COMP_CWORD,$command,$flag,$word in
    1,*) choices='run report export diff doctor --help --version' ;;
    *,report,--format,*) choices='text json' ;;
    *,diff,--format,*) choices='text markdown json' ;;
    *,--format,*) choices='json text csv trace html' ;;
    *,report,--sort,* | *,report,-s,*) choices='total count mean max name' ;;
    *,*,*,-*) choices=$("${COMP_WORDS[0]}" "$command" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p') ;;
    esac
    if [[ $choices ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    elif [[ $command == run && ($flag == run || $flag == --) && $word != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
}
complete -o default -F _clprof clprof
