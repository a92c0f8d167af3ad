#compdef fairshare
# Asks the binary for its commands and flags, so it always matches the installed version.

local -a below specs
local kind name type help action rest='*: :true'
local -i dashes=${words[(i)--]}

# What follows -- is the user's own command.
if ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi

${~words[1]} __complete -- $words[1,CURRENT-1] 2>/dev/null | while IFS=: read -r kind name type help; do
  case $kind in
    command) below+=("$name:$help") ;;
    argument) [[ $name == FILE ]] && rest='*:file:_files' ;;
    flag)
      case $type in
        '') action= ;;
        FILE) action=':file:_files' ;;
        DIR) action=':directory:_files -/' ;;
        FORMAT) action=':format:(table json yaml)' ;;
        *) action=":$type: " ;;
      esac
      [[ $name == --* && -n $action ]] && name+='='
      specs+=("*${name}[${help//\]/\\]}]$action")
      ;;
  esac
done

if (($#below)) && [[ $PREFIX != -* ]]; then
  _describe command below
else
  _arguments $specs $rest
fi
