# shellcheck shell=bash
# Completes from the binary's own --help, so it always matches the installed version.

_fairshare() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${1/#\~\//$HOME/}") help commands word i
  COMPREPLY=()

  for ((i = 1; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    # What follows is the user's own command.
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
    elif ((i + 1 == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$current")
    else
      compopt -o default
    fi
    return
  done

  # Only words that the help lists as commands are passed back to the binary.
  for ((i = 1; ; i++)); do
    help=$("${command[@]}" --help 2>/dev/null) || return
    commands=$(sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p' <<<"$help")
    word=${COMP_WORDS[i]}
    if ((i == COMP_CWORD)) || [[ $'\n'$commands$'\n' != *$'\n'"$word"$'\n'* ]]; then break; fi
    command+=("$word")
  done

  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  local names value flags='' choices=$commands
  while read -r names value; do
    flags+=" ${names//,/ }"
    [[ -n $value && ,$names, == *,"$previous",* ]] || continue
    case $value in
      FILE) compopt -o default ;;
      DIR) compopt -o dirnames ;;
      FORMAT) mapfile -t COMPREPLY < <(compgen -W 'table json yaml' -- "$current") ;;
    esac
    return
  done < <(sed -n 's/^  \(-[^ ]* \{0,1\}[A-Z]*\).*/\1/p' <<<"$help")

  if [[ $current == -* ]]; then
    choices=$flags
  elif [[ $help == *$'\n  FILE '* ]]; then
    compopt -o default
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -F _fairshare fairshare
