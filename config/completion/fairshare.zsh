#compdef fairshare
# Completes from the binary's own --help, so it always matches the installed version.

local -a call=(${~words[1]}) below names specs match mbegin mend
local help line name action
local -i dashes=${words[(i)--]}

# What follows -- is the user's own command.
if ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi

# Only words that the help lists as commands are passed back to the binary.
while true; do
  help=$($call --help 2>/dev/null) || return 1
  below=(${(f)"$(sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\) */\1:/p' <<<$help)"})
  names=(${below%%:*})
  ((CURRENT > 2)) && [[ $names[(Ie)$words[2]] != 0 ]] || break
  call+=($words[2])
  shift words
  ((CURRENT--))
done

if (($#below)) && [[ $PREFIX != -* ]]; then
  _describe command below
  return
fi

# A description starts in column 31, on the next line if its flag is long.
for line in ${(f)${help//$'\n   '/  }}; do
  [[ $line == '  FILE '* ]] && specs+=('*:file:_files')
  [[ $line == '  '*'  '* ]] || line[30]='  '
  [[ $line =~ '^  (-[^ ]+)( [A-Z]+)?.*  (.*)$' ]] || continue
  case ${match[2]# } in
    '') action= ;;
    FILE) action=':file:_files' ;;
    DIR) action=':directory:_files -/' ;;
    FORMAT) action=':format:(table json yaml)' ;;
    *) action=":${match[2]# }: " ;;
  esac
  for name in ${(s:,:)match[1]}; do
    [[ $name == --* && -n $action ]] && name+='='
    specs+=("*${name}[${match[3]//\]/\\]}]$action")
  done
done
[[ $specs == *'*:file:'* ]] || specs+=('*: :true')
_arguments $specs
