# Usage: zsh press_tab.zsh SHELL COMPLETION_FOLDER LINE...
# Types each line and a Tab into an interactive bash or zsh, and prints what the line has become.
zmodload zsh/zpty
export TERM=dumb
if [[ $1 == bash ]]; then
  zpty shell bash --norc --noprofile -i
  zpty -w shell "source ${(q)2}/fairshare.bash"
else
  zpty shell zsh -f -i
  zpty -w shell "bindkey -e; autoload compinit; compinit -u -D; setopt no_auto_list"
  zpty -w shell "_fairshare() { source ${(q)2}/fairshare.zsh }; compdef _fairshare fairshare"
fi
# Until the shell edits lines itself, the terminal would take the control keys.
zpty -w shell 'echo ready$?'
zpty -r shell reply '*ready0*'
for line in $@[3,-1]; do
  # Ctrl-A goes to the start of the line, and Ctrl-E to its end.
  zpty -w shell $line$'\t\C-aecho "<$?" \C-e "$?>"'
  zpty -r shell reply '*<0 * 0>*'
  print -r -- ${${reply##*<0 }%% 0>*}
done
zpty -d shell
