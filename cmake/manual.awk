# Turns help texts into a man page. Each text follows a line "@COMMAND"; the first is the root's.

function roff(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  gsub(/`/, "\\(ga", text)
  gsub(/~/, "\\(ti", text)
  return "\\&" text
}

function print_entry(entry,    parts, names, rest) {
  split(entry, parts, "\t")
  names = rest = parts[1]
  sub(/ .*/, "", names)
  rest = substr(rest, length(names) + 1)
  gsub(/,/, ", ", names)
  sub(/ REQUIRED/, "", rest)
  sub(/\(Env:/, "(or $", rest)
  if (match(rest, /^ [A-Z]+=/) && substr(rest, RLENGTH + 1) !~ /^[A-Z]/)
    rest = substr(rest, 1, RLENGTH - 1) " (default " substr(rest, RLENGTH + 1) ")"
  print ".TP\n\\fB" roff(names) "\\fR" roff(rest) "\n" roff(parts[2])
}

# Flags that most commands share are described once.
function is_common(entry) { return uses[entry] > count / 2 }

function print_command(c,    e, flag, common) {
  print ".SS " roff(usage[c]) "\n" roff(summary[c] ".")
  for (e = 1; e <= entries[c]; e++) {
    if (!is_common(entry[c, e])) {
      print_entry(entry[c, e])
    } else if (match(entry[c, e], /--[a-z-]+/) && (flag = substr(entry[c, e], RSTART, RLENGTH)) != "--help") {
      common = common (common ? ", " : "") flag
    }
  }
  if (common) print ".PP\nCommon options: " roff(common) "."
  if (notes[c]) print ".PP" notes[c]
  if (examples[c]) print ".PP\n.RS 4\n.EX" examples[c] "\n.EE\n.RE"
}

/^@/ { count++; section = "summary"; next }
/^$/ { section = ""; next }
/^Usage: / { usage[count] = substr($0, 8); section = ""; next }
/^[A-Z][A-Za-z ]*:$/ { section = $0; next }
section == "summary" { summary[count] = summary[count] (summary[count] ? " " : "") $0; next }
section == "Examples:" { examples[count] = examples[count] "\n" roff(substr($0, 3)); next }
section == "Commands:" { is_group[count] = 1; next }
section == "" { notes[count] = notes[count] "\n" roff($0); next }
# A description starts in column 31, on the next line if its flag is long.
/^   / { entry[count, entries[count]] = whole_line "\t" substr($0, 31); next }
{
  whole_line = substr($0, 3)
  label = substr($0, 3, 28)
  sub(/ +$/, "", label)
  entry[count, ++entries[count]] = label "\t" substr($0, 31)
}

END {
  for (c = 1; c <= count; c++) for (e = 1; e <= entries[c]; e++) uses[entry[c, e]]++

  print ".TH FAIRSHARE 1 " date " \"" version "\"\n.nh\n.ad l"
  print ".SH NAME\nfairshare, fairshare-supervisor \\- hierarchical fair-share cluster scheduler"
  print ".SH SYNOPSIS\n.B fairshare\n.I COMMAND\n.RI [ OPTIONS ]\n.br\n.B fairshare \\-\\-version"
  print ".SH DESCRIPTION\n" roff(summary[1])
  print "One command is the daemon, the node agent, the client and a simulator."
  print "The agent starts\n.B fairshare\\-supervisor\nfor each command that it runs; do not run that yourself."
  print ".PP" notes[1] "\n.PP\n.RS 4\n.EX" examples[1] "\n.EE\n.RE"

  print ".SH COMMON OPTIONS"
  for (c = 1; c <= count; c++) for (e = 1; e <= entries[c]; e++)
    if (is_common(entry[c, e]) && !printed[entry[c, e]]++) print_entry(entry[c, e])

  print ".SH COMMANDS"
  for (c = 2; c <= count; c++) if (!is_group[c]) print_command(c)

  print ".SH FILES"
  print_entry("~/.config/fairshare/\tA client's config.yaml, token and ca.crt")
  print_entry("/etc/fairshare/queues.yaml\tThe queue file of fairshare.service")
  print_entry("/etc/fairshare/agent.env\tThe FAIRSHARE_JOIN line of fairshare-agent.service")
  print_entry("/etc/default/fairshare,/etc/default/fairshare-agent\tMore flags for each service")
  print_entry("/var/lib/fairshare/,/var/lib/fairshare-agent/\tTheir data")
  print ".SH SEE ALSO\nThe manual, which the Debian package puts in\n.IR /usr/share/doc/fairshare/docs/ ."
}
