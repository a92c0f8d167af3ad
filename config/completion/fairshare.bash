# shellcheck shell=bash
# Asks the binary for its commands and flags, so it always matches the installed version.

_fairshare() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} i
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

  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  local kind name type flags='' choices='' takes_file=''
  while IFS=: read -r kind name type _; do
    case $kind in
      command) choices+=" $name" ;;
      flag) flags+=" $name" ;;
      argument) [[ $name != FILE ]] || takes_file=1 ;;
    esac
    [[ -n $type && $name == "$previous" ]] || continue
    case $type in
      FILE) compopt -o default ;;
      DIR) compopt -o dirnames ;;
      FORMAT) mapfile -t COMPREPLY < <(compgen -W 'table json yaml' -- "$current") ;;
    esac
    return
  done < <("${1/#\~\//$HOME/}" __complete -- "${COMP_WORDS[@]:0:COMP_CWORD}" 2>/dev/null)

  if [[ $current == -* ]]; then
    choices=$flags
  elif [[ -n $takes_file ]]; then
    compopt -o default
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -F _fairshare fairshare
