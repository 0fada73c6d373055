# Completion of weir(1) for bash.

_weir() {
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} command= each
    for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        case $each in run | check | shell | serve) command=${command:-$each} ;; esac
    done
    # Bash makes a word of each equals sign.
    if [[ $word == = ]]; then
        word=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    local options="--help --rejects --threads --memory --set" choices=(-f)
    case $command in
    run | check) options+=" --command --input --format --output --db" ;;
    shell) options+=" --input --format --db" choices=(-d) ;;
    serve) options+=" --pg --http --tls-cert --tls-key --files --allow-env --max-body --max-connections --max-idle" ;;
    *) options="--help --version" choices=(-W "run check shell serve") ;;
    esac

    case $option in
    -f | --format) choices=(-W "table csv tsv jsonl") ;;
    -o | --output | --rejects | --tls-cert | --tls-key) choices=(-f) ;;
    --db | --files | serve) choices=(-d) ;;
    --allow-env) choices=(-e) ;;
    -c | --command | -i | --input | --threads | --memory | --set | --pg | --http | --max-*) return ;;
    *) [[ ${COMP_WORDS[COMP_CWORD - 1]} == = || ${COMP_WORDS[COMP_CWORD]} == = ]] && choices=(-f) ;;
    esac
    [[ $word == -* ]] && choices=(-W "$options")

    case ${choices[0]} in
    -f) compopt -o default ;;
    -d) compopt -o dirnames ;;
    *) mapfile -t COMPREPLY < <(compgen "${choices[@]}" -- "$word") ;;
    esac
}

complete -F _weir weir
